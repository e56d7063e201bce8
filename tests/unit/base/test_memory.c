#include "base/arena.h"
#include "base/bytes.h"
#include "tests/support/unit.h"

#include <stdalign.h>

static void arena_allocations_are_aligned_and_apart(void **state)
{
    static const size_t SIZES[] = {40000, 0, 1, 17, 16384, 16385, 3, 9000, 9000};
    struct arena arena = {0};
    char *memory[COUNT_OF(SIZES)];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
            memory[i] = memset(arena_alloc(&arena, SIZES[i]), (int)i, SIZES[i]);
            assert_int_equal((uintptr_t)memory[i] % alignof(max_align_t), 0);
        }
        for (size_t i = 0; i < COUNT_OF(SIZES); i++)
            for (size_t at = 0; at < SIZES[i]; at++)
                assert_int_equal(memory[i][at], i);
        arena_reset(&arena);
    }
    assert_memory_equal(arena_array(&arena, 4, 8), (char[32]){0}, 32);
    assert_string_equal(arena_copy(&arena, (struct view){"abc", 2}), "ab");
    assert_string_equal(arena_printf(&arena, "%s%d", "a", 1), "a1");
    assert_null(arena_alloc(&arena, SIZE_MAX));
    assert_null(arena_array(&arena, SIZE_MAX / 2 + 1, 2));
    arena_close(&arena);
}

static void double_it(void *number)
{
    *(int *)number *= 2;
}

static void add_one(void *number)
{
    *(int *)number += 1;
}

static void clean_ups_run_once_and_latest_first(void **state)
{
    struct arena arena = {0};
    struct error err;
    int number = 3;
    assert_int_equal(arena_defer(&arena, double_it, &number, &err), STATUS_OK);
    assert_int_equal(arena_defer(&arena, add_one, &number, &err), STATUS_OK);
    arena_reset(&arena);
    arena_close(&arena);
    assert_int_equal(number, 8);
}

static void bytes_have_the_documented_layout(void **state)
{
    static const char EXPECTED[] = "\x7f\xac\x02\x02hi\0\x01\x02\0\0\0\0\0\0";
    struct bytes bytes = {0};
    char key[3];
    bytes_put_varint(&bytes, 127);
    bytes_put_varint(&bytes, 300);
    bytes_put_string(&bytes, view_of("hi"));
    bytes_put_u64(&bytes, 0x0201);
    assert_int_equal(bytes.size, sizeof EXPECTED - 1);
    assert_memory_equal(bytes.data, EXPECTED, bytes.size);
    big_endian_store(key, 0x01FF03, sizeof key);
    assert_memory_equal(key, "\x01\xff\x03", sizeof key);
    assert_int_equal(big_endian_load(key, sizeof key), 0x01FF03);
    bytes_clear(&bytes);
    bytes_printf(&bytes, "%01000d", 7);
    assert_int_equal(bytes.size, 1000);
    assert_int_equal(bytes.data[999], '7');
    bytes_close(&bytes);
}

static void a_reader_fails_on_every_truncation(void **state)
{
    struct bytes bytes = {0};
    struct error err;
    bytes_put_varint(&bytes, UINT64_MAX);
    bytes_put_u64(&bytes, 42);
    bytes_put_string(&bytes, view_of("name"));
    for (size_t size = 0; size <= bytes.size; size++) {
        struct reader reader = {{bytes.data, size}};
        bool whole = size == bytes.size;
        assert_int_equal(reader_varint(&reader), size >= 10 ? UINT64_MAX : 0);
        assert_int_equal(reader_u64(&reader), size >= 18 ? 42 : 0);
        assert_string_equal(reader_string(&reader).data, whole ? "name" : "");
        assert_int_equal(reader_status(&reader, "it", &err), whole ? STATUS_OK : STATUS_DAMAGED);
    }
    bytes_close(&bytes);
}

static void a_buffer_that_cannot_grow_ignores_later_writes(void **state)
{
    struct bytes bytes = {0};
    struct error err;
    bytes_put_text(&bytes, "kept");
    assert_null(bytes_reserve(&bytes, SIZE_MAX));
    bytes_put_text(&bytes, "lost");
    bytes_printf(&bytes, "lost");
    assert_view_is(bytes_view(&bytes), "kept");
    assert_int_equal(bytes_status(&bytes, &err), STATUS_NO_MEMORY);
    bytes_close(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arena_allocations_are_aligned_and_apart),
        cmocka_unit_test(clean_ups_run_once_and_latest_first),
        cmocka_unit_test(bytes_have_the_documented_layout),
        cmocka_unit_test(a_reader_fails_on_every_truncation),
        cmocka_unit_test(a_buffer_that_cannot_grow_ignores_later_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
