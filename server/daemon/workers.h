/* Threads for work that may block. One is started whenever none is free, so no item waits for
 * another, and it ends when it has been idle for a while. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

enum { WORKER_STACK_BYTES = 1024 * 1024 };

struct work_item {
    struct work_item *next;
    void (*run)(struct work_item *item);
};

/* Any thread may use it. */
struct workers {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_cond_t all_gone;
    struct work_item *first;
    unsigned threads;
    unsigned promised; /* items that are reserved, waiting or running */
    bool closing;
    bool has_leaver;
    pthread_t leaver; /* the thread that ended last, which nobody has joined yet */
};

void workers_open(struct workers *workers);

/* Waits for every item. Nothing can be reserved afterwards. */
void workers_close(struct workers *workers);

/* Sets a thread aside, if one can be had. The caller must then call workers_run(). */
bool workers_reserve(struct workers *workers);
void workers_run(struct workers *workers, struct work_item *item);
