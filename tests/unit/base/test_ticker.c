#include "base/clock.h"
#include "base/ticker.h"
#include "tests/support/unit.h"

#include <limits.h>
#include <semaphore.h>

static void post(void *ticks)
{
    sem_post(ticks);
}

static void a_ticker_ticks_until_it_is_stopped(void **state)
{
    struct ticker ticker;
    struct error err;
    sem_t ticks;
    sem_init(&ticks, 0, 0);
    assert_int_equal(ticker_start(&ticker, 1, post, &ticks, &err), STATUS_OK);
    for (int i = 0; i < 3; i++)
        assert_int_equal(sem_wait(&ticks), 0);
    ticker_stop(&ticker);
    ticker_stop(&ticker);
}

static void a_stop_ends_the_pause_without_a_tick(void **state)
{
    struct ticker ticker = {0};
    struct error err;
    sem_t ticks;
    sem_init(&ticks, 0, 0);
    ticker_stop(&ticker);
    assert_int_equal(ticker_start(&ticker, UINT_MAX, post, &ticks, &err), STATUS_OK);
    ticker_stop(&ticker);
    assert_int_equal(sem_trywait(&ticks), -1);
}

static void a_wait_lasts_until_its_deadline(void **state)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never;
    ticker_condition_init(&never);
    uint64_t deadline = clock_us() + 2000;
    pthread_mutex_lock(&lock);
    while (ticker_wait_until(&never, &lock, deadline))
        continue;
    pthread_mutex_unlock(&lock);
    assert_true(clock_us() >= deadline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ticker_ticks_until_it_is_stopped),
        cmocka_unit_test(a_stop_ends_the_pause_without_a_tick),
        cmocka_unit_test(a_wait_lasts_until_its_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
