/* Memory and clean-ups that share one lifetime, such as a request's. One thread at a time. */
#pragma once

#include "base/error.h"
#include "base/view.h"

/* A zeroed one is empty. */
struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    /* If set, a folder. Past its first MiB the arena then lives in nameless files there, which the
     * kernel can page out; or on the heap after all, where the folder has no room. */
    const char *spill;
    size_t bytes; /* that its blocks can hold */
};

/* Runs the clean-ups, latest first, and frees everything. */
void arena_close(struct arena *arena);

/* The same, but keeps one small block, so that an arena used in a loop stops allocating. */
void arena_reset(struct arena *arena);

/* All of these return NULL when memory runs out. Only arena_array() zeroes. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_array(struct arena *arena, size_t count, size_t size);
char *arena_copy(struct arena *arena, struct view text); /* adds a NUL */
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Has `cleanup(object)` called when the arena is reset or closed; on failure, at once. */
enum status arena_defer(struct arena *arena, void (*cleanup)(void *), void *object,
                        struct error *err);
