/* The pool of worker threads, which grows with the work and shrinks when it is idle. */
#include "server/daemon/workers.h"

#include "base/clock.h"
#include "base/ticker.h"

enum { IDLE_US = 5000000 };

void workers_open(struct workers *workers)
{
    *workers = (struct workers){PTHREAD_MUTEX_INITIALIZER, .all_gone = PTHREAD_COND_INITIALIZER};
    ticker_condition_init(&workers->wake);
}

/* With the lock held. NULL if this thread is no longer needed. */
static struct work_item *await_item(struct workers *workers)
{
    for (bool timed_out = false; !workers->first;) {
        if ((timed_out || workers->closing) && workers->threads > workers->promised)
            return NULL;
        timed_out = !ticker_wait_until(&workers->wake, &workers->lock, clock_us() + IDLE_US);
    }
    struct work_item *item = workers->first;
    workers->first = item->next;
    return item;
}

static void *work(void *argument)
{
    struct workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    for (struct work_item *item; (item = await_item(workers));) {
        pthread_mutex_unlock(&workers->lock);
        item->run(item);
        pthread_mutex_lock(&workers->lock);
        workers->promised--;
    }
    /* Each thread joins the one that left before it, so joining the last waits for them all. */
    pthread_t earlier = workers->leaver;
    bool has_earlier = workers->has_leaver;
    workers->leaver = pthread_self();
    workers->has_leaver = true;
    if (!--workers->threads)
        pthread_cond_signal(&workers->all_gone);
    pthread_mutex_unlock(&workers->lock);
    if (has_earlier)
        pthread_join(earlier, NULL);
    return NULL;
}

static bool start_thread(struct workers *workers)
{
    pthread_attr_t attributes;
    pthread_t thread;
    if (pthread_attr_init(&attributes))
        return false;
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    bool started = !pthread_create(&thread, &attributes, work, workers);
    pthread_attr_destroy(&attributes);
    workers->threads += started;
    return started;
}

bool workers_reserve(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    bool reserved =
        !workers->closing && (workers->threads > workers->promised || start_thread(workers));
    workers->promised += reserved;
    pthread_mutex_unlock(&workers->lock);
    return reserved;
}

void workers_run(struct workers *workers, struct work_item *item)
{
    pthread_mutex_lock(&workers->lock);
    item->next = workers->first;
    workers->first = item;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->wake);
}

void workers_close(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->closing = true;
    pthread_cond_broadcast(&workers->wake);
    while (workers->threads)
        pthread_cond_wait(&workers->all_gone, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
    if (workers->has_leaver)
        pthread_join(workers->leaver, NULL);
    workers->has_leaver = false;
}
