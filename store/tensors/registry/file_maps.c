/* A few mappings of fixed size, of which the one that was used longest ago makes room. A page that
 * a file no longer has raises SIGBUS, and the handler jumps out of the copy. */
#include "store/tensors/registry/file_maps.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    MAPS = 32,
    MAP_STEP = 16 << 20,
    MAP_BYTES = MAP_STEP + FILE_SPAN_MOST_BYTES, /* they overlap, so one holds a whole span */
    PROBE_STEP = 128 << 10,                      /* the kernel reads ahead at least so much */
    MAPPED_PER_READ = 4, /* bytes of a span that count as one byte of a read budget */
};

struct file_map {
    char *start; /* NULL if the place is free */
    int fd;
    uint64_t offset;
    unsigned users;
    uint64_t last_use;
};

struct file_maps {
    pthread_mutex_t lock;
    uint64_t uses;
    struct file_map items[MAPS];
};

struct copy_guard {
    const char *start;
    sigjmp_buf escape;
};

static _Thread_local struct copy_guard *volatile current_guard;
static struct sigaction earlier_action;

/* Any other SIGBUS, as from a catalog that was cut, goes where it would have gone. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    struct copy_guard *guard = current_guard;
    bool is_fault = info->si_code > 0;
    if (is_fault && guard && (uintptr_t)info->si_addr - (uintptr_t)guard->start < MAP_BYTES)
        siglongjmp(guard->escape, 1);
    sigaction(number, &earlier_action, NULL);
    if (!is_fault) /* a fault repeats by itself */
        raise(number);
}

/* SA_NODEFER, since the jump does not restore the mask of signals. */
static void catch_bus_errors(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGBUS, &action, &earlier_action);
}

static bool copy_guarded(const struct file_map *map, uint64_t offset, file_span_fn *copy,
                         void *state)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct copy_guard guard = {map->start};
    pthread_once(&once, catch_bus_errors);
    if (sigsetjmp(guard.escape, 0)) {
        current_guard = NULL;
        return false;
    }
    current_guard = &guard;
    copy(state, map->start + (offset - map->offset));
    current_guard = NULL;
    return true;
}

struct file_maps *file_maps_open(void)
{
    struct file_maps *maps = malloc(sizeof *maps);
    if (maps)
        *maps = (struct file_maps){PTHREAD_MUTEX_INITIALIZER};
    return maps;
}

void file_maps_close(struct file_maps *maps)
{
    free(maps);
}

/* It takes up to a millisecond, so it is called outside the lock. */
static void unmap(char *start)
{
    if (start)
        munmap(start, MAP_BYTES);
}

void file_maps_forget(struct file_maps *maps, int fd)
{
    char *starts[MAPS] = {0};
    pthread_mutex_lock(&maps->lock);
    for (size_t i = 0; i < MAPS; i++)
        if (maps->items[i].fd == fd) {
            starts[i] = maps->items[i].start;
            maps->items[i] = (struct file_map){0};
        }
    pthread_mutex_unlock(&maps->lock);
    for (size_t i = 0; i < MAPS; i++)
        unmap(starts[i]);
}

/* With the lock held. `dropped` becomes the start of a mapping that had to make room. */
static struct file_map *find_or_map(struct file_maps *maps, int fd, uint64_t offset, char **dropped)
{
    struct file_map *oldest = NULL;
    for (struct file_map *map = maps->items; map < maps->items + MAPS; map++) {
        if (map->start && map->fd == fd && map->offset == offset)
            return map;
        if (!map->users && (!oldest || map->last_use < oldest->last_use))
            oldest = map;
    }
    if (!oldest)
        return NULL;
    char *start = mmap(NULL, MAP_BYTES, PROT_READ, MAP_SHARED, fd, (off_t)offset);
    if (start == MAP_FAILED)
        return NULL;
    *dropped = oldest->start;
    *oldest = (struct file_map){start, fd, offset};
    return oldest;
}

/* By samples, since mincore() calls every page cached if the file is another user's. A page that is
 * missing between two samples costs one wait for the disk. */
static bool is_cached(struct read_budget *budget, struct file_span span)
{
    struct error ignored;
    char byte;
    for (size_t at = 0; at < span.size + PROBE_STEP; at += PROBE_STEP)
        if (file_read_within(budget ? budget : &(struct read_budget){0}, span.fd,
                             span.offset + (at < span.size ? at : span.size - 1), &byte, 1,
                             &ignored) != STATUS_OK)
            return false;
    return true;
}

bool file_maps_copy(struct file_maps *maps, struct read_budget *budget, struct file_span span,
                    file_span_fn *copy, void *state)
{
    char *dropped = NULL;
    if (span.size < FILE_SPAN_LEAST_BYTES || span.size > FILE_SPAN_MOST_BYTES)
        return false;
    if (budget)
        budget->spent += span.size / MAPPED_PER_READ;
    if (!is_cached(budget, span))
        return false;
    pthread_mutex_lock(&maps->lock);
    struct file_map *map = find_or_map(maps, span.fd, span.offset / MAP_STEP * MAP_STEP, &dropped);
    if (map) {
        map->users++;
        map->last_use = ++maps->uses;
    }
    pthread_mutex_unlock(&maps->lock);
    unmap(dropped);
    if (!map)
        return false;
    bool is_whole = copy_guarded(map, span.offset, copy, state);
    pthread_mutex_lock(&maps->lock);
    map->users--;
    pthread_mutex_unlock(&maps->lock);
    return is_whole;
}
