/* An arena is a list of blocks. Memory is taken from the first, and is only ever freed all at
 * once. */
#include "base/arena.h"

#include "base/file.h"

#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { BLOCK_BYTES = 16 * 1024, SPILL_BYTES = 1 << 20, ALIGNMENT = alignof(max_align_t) };

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t capacity;
    bool is_mapped;
    alignas(max_align_t) char data[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*run)(void *);
    void *object;
};

/* The room is taken first, since a write to a hole on a full disk would be a SIGBUS. */
static struct arena_block *map_block(const char *folder, size_t bytes)
{
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    void *memory = fd >= 0 && !fallocate(fd, 0, 0, (off_t)bytes)
                       ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    file_close(&fd);
    return memory == MAP_FAILED ? NULL : memory;
}

static void free_block(struct arena_block *block)
{
    if (block->is_mapped) {
        ASAN_UNPOISON_MEMORY_REGION(block->data, block->capacity);
        munmap(block, sizeof *block + block->capacity);
    } else {
        free(block);
    }
}

void arena_reset(struct arena *arena)
{
    for (; arena->cleanups; arena->cleanups = arena->cleanups->next)
        arena->cleanups->run(arena->cleanups->object);
    struct arena_block *kept = NULL;
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        if (kept || block->capacity > BLOCK_BYTES) {
            free_block(block);
            continue;
        }
        kept = block;
        *kept = (struct arena_block){.capacity = BLOCK_BYTES};
        ASAN_POISON_MEMORY_REGION(kept->data, BLOCK_BYTES);
    }
    arena->blocks = kept;
    arena->bytes = kept ? BLOCK_BYTES : 0;
}

void arena_close(struct arena *arena)
{
    arena_reset(arena);
    free(arena->blocks);
    *arena = (struct arena){0};
}

static struct arena_block *add_block(struct arena *arena, size_t size)
{
    bool spills = arena->spill && arena->bytes + size > SPILL_BYTES;
    size_t usual = spills ? SPILL_BYTES : BLOCK_BYTES;
    bool large = size > usual;
    size_t capacity = large ? size : usual, bytes = sizeof(struct arena_block) + capacity;
    struct arena_block *mapped = spills ? map_block(arena->spill, bytes) : NULL;
    struct arena_block *block = mapped ? mapped : malloc(bytes);
    if (!block)
        return NULL;
    /* A large block is full at once, so it goes behind the one that still has room. */
    struct arena_block **link = large && arena->blocks ? &arena->blocks->next : &arena->blocks;
    *block = (struct arena_block){.next = *link, .capacity = capacity, .is_mapped = mapped};
    *link = block;
    arena->bytes += capacity;
    ASAN_POISON_MEMORY_REGION(block->data, capacity);
    return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 4)
        return NULL;
    size_t padded = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct arena_block *block = arena->blocks;
    if (!block || padded > block->capacity - block->used)
        block = add_block(arena, padded);
    if (!block)
        return NULL;
    char *memory = block->data + block->used;
    block->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : arena_alloc(arena, total);
    return memory ? memset(memory, 0, total) : NULL;
}

char *arena_copy(struct arena *arena, struct view text)
{
    char *copy = arena_alloc(arena, text.size + 1);
    if (!copy)
        return NULL;
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int size = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = size < 0 ? NULL : arena_alloc(arena, (size_t)size + 1);
    if (text) {
        va_start(args, format);
        vsnprintf(text, (size_t)size + 1, format, args);
        va_end(args);
    }
    return text;
}

enum status arena_defer(struct arena *arena, void (*cleanup)(void *), void *object,
                        struct error *err)
{
    struct arena_cleanup *entry = arena_alloc(arena, sizeof *entry);
    if (!entry) {
        cleanup(object);
        return error_no_memory(err);
    }
    *entry = (struct arena_cleanup){arena->cleanups, cleanup, object};
    arena->cleanups = entry;
    return STATUS_OK;
}
