/* The ranges that a pin gathers its ids into. */
#include "store/core/pin.h"
#include "tests/support/unit.h"

static bool covers(const struct pin *pin, uint32_t id)
{
    for (size_t i = 0; i < pin->count; i++)
        if (pin->ranges[i].first <= id && id <= pin->ranges[i].last)
            return true;
    return false;
}

static void few_ranges_hold_exactly_their_ids(void **state)
{
    (void)state;
    static const uint32_t IDS[] = {7, 3, 5, 4, 7, UINT32_MAX, 9, 8};
    struct pin pin = {0};
    for (size_t i = 0; i < COUNT_OF(IDS); i++)
        pin_add(&pin, IDS[i]);
    const struct id_range expected[] = {{3, 5}, {7, 9}, {UINT32_MAX, UINT32_MAX}};
    assert_int_equal(pin.count, COUNT_OF(expected));
    assert_memory_equal(pin.ranges, expected, sizeof expected);
}

static void too_many_ranges_lose_no_id_and_keep_the_widest_gap(void **state)
{
    (void)state;
    enum { IDS = 5000, STEP = 1237, FAR = 1000000 };
    struct pin pin = {0};
    pin_add(&pin, FAR);
    for (uint32_t i = 0; i < IDS; i++)
        pin_add(&pin, 1 + 3 * (i * STEP % IDS));
    assert_true(pin.count <= PIN_MAX_RANGES);
    for (uint32_t i = 0; i < IDS; i++)
        assert_true(covers(&pin, 1 + 3 * i));
    assert_true(covers(&pin, FAR));
    assert_false(covers(&pin, FAR - 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_ranges_hold_exactly_their_ids),
        cmocka_unit_test(too_many_ranges_lose_no_id_and_keep_the_widest_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
