/* A thread that pauses on a condition variable between calls, so that it can be stopped at once. */
#include "base/ticker.h"

#include "base/clock.h"

#include <signal.h>
#include <time.h>

void ticker_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool ticker_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_us)
{
    struct timespec until = {(time_t)(deadline_us / 1000000), (long)(deadline_us % 1000000) * 1000};
    return !pthread_cond_timedwait(condition, lock, &until);
}

/* False once the ticker is stopped. */
static bool await_tick(struct ticker *ticker)
{
    uint64_t deadline = clock_us() + 1000 * (uint64_t)ticker->pause_ms;
    pthread_mutex_lock(&ticker->lock);
    while (ticker->is_running && ticker_wait_until(&ticker->stopping, &ticker->lock, deadline))
        continue;
    bool is_running = ticker->is_running;
    pthread_mutex_unlock(&ticker->lock);
    return is_running;
}

static void *run(void *state)
{
    struct ticker *ticker = state;
    while (await_tick(ticker))
        ticker->tick(ticker->state);
    return NULL;
}

enum status ticker_start(struct ticker *ticker, unsigned pause_ms, void (*tick)(void *state),
                         void *state, struct error *err)
{
    sigset_t all, before;
    *ticker = (struct ticker){tick, state, pause_ms, true, .lock = PTHREAD_MUTEX_INITIALIZER};
    ticker_condition_init(&ticker->stopping);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&ticker->thread, NULL, run, ticker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!code)
        return STATUS_OK;
    ticker->is_running = false;
    return error_errno(err, code, "cannot start a thread");
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker->is_running)
        return;
    pthread_mutex_lock(&ticker->lock);
    ticker->is_running = false;
    pthread_cond_signal(&ticker->stopping);
    pthread_mutex_unlock(&ticker->lock);
    pthread_join(ticker->thread, NULL);
}
