/* Waiting on the monotonic clock, which setting the date does not move. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>

/* Makes a condition for ticker_wait_until(), which takes no other. */
void ticker_condition_init(pthread_cond_t *condition);

/* As pthread_cond_wait(), but not past `deadline_us`, a time of clock_us(). False at that time.
 */
bool ticker_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_us);

/* A thread that calls a function again and again, with a pause before each call. */
struct ticker {
    void (*tick)(void *state);
    void *state;
    unsigned pause_ms;
    bool is_running;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopping;
};

/* The thread takes no signals. `ticker` must not move until it is stopped. */
enum status ticker_start(struct ticker *ticker, unsigned pause_ms, void (*tick)(void *state),
                         void *state, struct error *err);

/* Cuts a pause short, and waits for a call in progress. Accepts one that is zeroed or stopped. */
void ticker_stop(struct ticker *ticker);
