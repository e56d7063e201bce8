/* Starts helper threads, counting all that work in the process so that they never outnumber the
 * cores. They are detached: when other programs keep the cores busy, a new thread may not run until
 * long after the work is done. */
#include "base/parallel.h"

#include "base/cpu.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

static atomic_uint working;

/* The last of its owners frees it. */
struct parallel_work {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    void *(*work)(void *state);
    void *state;
    atomic_uint owners;
    unsigned running;
    bool is_over;
};

static void let_go(struct parallel_work *shared)
{
    if (--shared->owners)
        return;
    pthread_cond_destroy(&shared->ended);
    pthread_mutex_destroy(&shared->lock);
    free(shared);
}

static void *help(void *argument)
{
    struct parallel_work *shared = argument;
    pthread_mutex_lock(&shared->lock);
    if (!shared->is_over) {
        shared->running++;
        pthread_mutex_unlock(&shared->lock);
        shared->work(shared->state);
        pthread_mutex_lock(&shared->lock);
        shared->running--;
    }
    pthread_mutex_unlock(&shared->lock);
    pthread_cond_signal(&shared->ended);
    let_go(shared);
    return NULL;
}

static bool start_thread(struct parallel_work *shared)
{
    pthread_t thread;
    shared->owners++;
    if (pthread_create(&thread, NULL, help, shared)) {
        shared->owners--;
        return false;
    }
    pthread_detach(thread);
    return true;
}

void parallel_start(struct parallel *helpers, size_t wanted, void *(*work)(void *state),
                    void *state)
{
    working++;
    *helpers = (struct parallel){wanted ? malloc(sizeof *helpers->shared) : NULL};
    if (!helpers->shared)
        return;
    *helpers->shared = (struct parallel_work){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                              work, state, .owners = 1};
    unsigned cores = cpu_count();
    for (; helpers->count < wanted && helpers->count < PARALLEL_MAX_THREADS; helpers->count++)
        if (++working > cores || !start_thread(helpers->shared)) {
            working--;
            return;
        }
}

void parallel_join(struct parallel *helpers)
{
    struct parallel_work *shared = helpers->shared;
    if (shared) {
        pthread_mutex_lock(&shared->lock);
        shared->is_over = true;
        while (shared->running)
            pthread_cond_wait(&shared->ended, &shared->lock);
        pthread_mutex_unlock(&shared->lock);
        let_go(shared);
    }
    working -= (unsigned)helpers->count + 1;
}
