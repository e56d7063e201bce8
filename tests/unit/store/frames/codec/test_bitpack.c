#include "store/frames/codec/bitpack.h"
#include "tests/unit/store/frames/round_trip.h"

#include <stdlib.h>

enum { MOST = 75 };

/* The list lies in a block of its own, so that ASan sees a read past its padding. */
static void assert_round_trip(const int64_t *values, size_t count, const int64_t *reference)
{
    struct bytes packed = {0};
    int64_t unpacked[MOST];
    bitpack_encode(values, count, reference, &packed);
    char *copy = calloc(1, packed.size + BITPACK_PADDING);
    assert_non_null(copy);
    struct reader in = {{memcpy(copy, packed.data, packed.size), packed.size}};
    bitpack_decode(&in, count, reference, unpacked);
    assert_false(in.failed);
    assert_int_equal(in.rest.size, 0);
    assert_memory_equal(unpacked, values, count * sizeof *values);
    free(copy);
    bytes_close(&packed);
}

static void every_width_and_length_comes_back(void **state)
{
    uint64_t seed = 1;
    for (unsigned width = 0; width <= 64; width++)
        for (size_t count = 1; count <= MOST; count++) {
            int64_t near_base[MOST], near_ramp[MOST], near_reference[MOST], reference[MOST];
            uint64_t base = next_random(&seed);
            for (size_t i = 0; i < count; i++) {
                uint64_t noise = width ? next_random(&seed) >> (64 - width) : 0;
                reference[i] = (int64_t)next_random(&seed);
                near_base[i] = (int64_t)(base + noise);
                near_reference[i] = (int64_t)((uint64_t)reference[i] - noise);
                /* A ramp is chosen by every few values, which are left on it. */
                near_ramp[i] = (int64_t)(base + i + (i % (count / 8 + 1) ? noise : 0));
            }
            assert_round_trip(near_base, count, NULL);
            assert_round_trip(near_ramp, count, reference);
            assert_round_trip(near_reference, count, reference);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_width_and_length_comes_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
