#include "server/pool.h"
#include "tests/support/unit.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#define KIB ((size_t)1024)

static int open_pool(void **state)
{
    *state = pool_open(1024 * KIB);
    return !*state;
}

static int close_pool(void **state)
{
    pool_close(*state);
    return 0;
}

/* Leaves one idle buffer of each size. */
static void stock(struct pool *pool, const size_t *kib, size_t count)
{
    struct pool_buffer *buffer = count ? pool_take(pool, *kib * KIB) : NULL;
    if (count)
        stock(pool, kib + 1, count - 1);
    pool_give(pool, buffer);
}

static size_t capacity_taken(struct pool *pool, size_t bytes)
{
    struct pool_buffer *buffer = pool_take(pool, bytes);
    size_t capacity = buffer ? buffer->capacity : 0;
    pool_give(pool, buffer);
    return capacity;
}

static void the_smallest_idle_buffer_that_fits_is_taken(void **state)
{
    stock(*state, (size_t[]){64, 8, 256, 16}, 4);
    assert_int_equal(capacity_taken(*state, 1), 8 * KIB);
    assert_int_equal(capacity_taken(*state, 8 * KIB), 8 * KIB);
    assert_int_equal(capacity_taken(*state, 8 * KIB + 1), 16 * KIB);
    assert_int_equal(capacity_taken(*state, 65 * KIB), 256 * KIB);
    struct pool_stats stats = pool_stats(*state);
    assert_int_equal(stats.hits, 4);
    assert_int_equal(stats.misses, 4);
    assert_int_equal(stats.idle_bytes, (64 + 8 + 256 + 16) * KIB);
    assert_int_equal(stats.used_bytes, 0);
}

static void a_new_buffer_fits_and_wastes_little(void **state)
{
    for (size_t bytes = 4 * KIB; bytes <= 1024 * KIB; bytes += 1023)
        assert_in_range(capacity_taken(*state, bytes), bytes, bytes + bytes / 4);
}

static void reaching_the_cap_frees_the_largest_until_half_is_idle(void **state)
{
    stock(*state, (size_t[]){192, 160, 128, 128, 128, 96, 64}, 7);
    assert_int_equal(capacity_taken(*state, 224 * KIB), 224 * KIB);
    struct pool_stats stats = pool_stats(*state);
    assert_int_equal(stats.drops, 3);
    assert_int_equal(stats.idle_bytes, (128 + 128 + 96 + 64 + 224) * KIB);
}

static void more_than_half_is_freed_when_the_request_needs_it(void **state)
{
    stock(*state, (size_t[]){256, 128, 64}, 3);
    assert_int_equal(capacity_taken(*state, 896 * KIB), 896 * KIB);
    assert_int_equal(pool_stats(*state).idle_bytes, (64 + 896) * KIB);
}

static void a_request_that_cannot_fit_is_refused_and_frees_nothing(void **state)
{
    struct pool_buffer *held = pool_take(*state, 768 * KIB);
    stock(*state, (size_t[]){64}, 1);
    assert_null(pool_take(*state, 257 * KIB));
    assert_false(pool_charge(*state, 257 * KIB));
    assert_int_equal(pool_stats(*state).refusals, 2);
    assert_int_equal(pool_stats(*state).drops, 0);
    assert_null(pool_take(*state, SIZE_MAX));
    pool_give(*state, held);
    assert_int_equal(capacity_taken(*state, 1024 * KIB), 1024 * KIB);
}

static void a_charge_counts_against_the_cap(void **state)
{
    assert_true(pool_charge(*state, 1021 * KIB));
    assert_null(pool_take(*state, 1));
    pool_refund(*state, 1021 * KIB);
    assert_int_equal(capacity_taken(*state, 1), 4 * KIB);
}

static void idle_buffers_are_poisoned(void **state)
{
#ifdef __SANITIZE_ADDRESS__
    struct pool_buffer *buffer = pool_take(*state, 100);
    pool_give(*state, buffer);
    assert_true(__asan_address_is_poisoned(buffer->data));
    assert_ptr_equal(pool_take(*state, 100), buffer);
    assert_null(__asan_region_is_poisoned(buffer->data, buffer->capacity));
    pool_give(*state, buffer);
#else
    print_message("only a build with AddressSanitizer poisons memory\n");
    skip();
#endif
}

/* Returns the pool if the cap held and no buffer was shared. */
static void *churn(void *pool)
{
    unsigned seed = (unsigned)pthread_self();
    for (int i = 0; i < 5000; i++) {
        int mark = rand_r(&seed);
        struct pool_buffer *buffer = pool_take(pool, (size_t)mark % (400 * KIB));
        if (buffer)
            memcpy(buffer->data, &mark, sizeof mark);
        struct pool_stats stats = pool_stats(pool);
        bool intact = !buffer || !memcmp(buffer->data, &mark, sizeof mark);
        pool_give(pool, buffer);
        if (!intact || stats.idle_bytes + stats.used_bytes > stats.cap_bytes)
            return NULL;
    }
    return pool;
}

static void the_cap_holds_under_many_threads(void **state)
{
    pthread_t threads[8];
    void *results[8];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, *state), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], &results[i]);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_non_null(results[i]);
    struct pool_stats stats = pool_stats(*state);
    assert_int_equal(stats.hits + stats.misses + stats.refusals, 8 * 5000);
    assert_int_equal(stats.used_bytes, 0);
}

#define POOL_TEST(test) cmocka_unit_test_setup_teardown(test, open_pool, close_pool)

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(the_smallest_idle_buffer_that_fits_is_taken),
        POOL_TEST(a_new_buffer_fits_and_wastes_little),
        POOL_TEST(reaching_the_cap_frees_the_largest_until_half_is_idle),
        POOL_TEST(more_than_half_is_freed_when_the_request_needs_it),
        POOL_TEST(a_request_that_cannot_fit_is_refused_and_frees_nothing),
        POOL_TEST(a_charge_counts_against_the_cap),
        POOL_TEST(idle_buffers_are_poisoned),
        POOL_TEST(the_cap_holds_under_many_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
