#include "tests/fuzz/fuzz.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

void fuzz_fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: %s\n", file, line, what);
    abort();
}

bool fuzz_accepted(enum status status, enum status refusal, const struct error *err)
{
    if (status == STATUS_OK)
        return true;
    if (status != refusal)
        fuzz_fail(__FILE__, __LINE__, err->message);
    FUZZ_CHECK(err->status == status && err->message[0]);
    return false;
}

void *fuzz_alloc(struct arena *arena, size_t size)
{
    struct error err;
    void *memory = malloc(size ? size : 1);
    FUZZ_CHECK(memory);
    FUZZ_MUST(arena_defer(arena, free, memory, &err));
    return memory;
}

static void close_file(void *fd)
{
    file_close(fd);
}

int fuzz_file(struct arena *arena, struct view content)
{
    struct error err;
    int *fd = fuzz_alloc(arena, sizeof *fd);
    *fd = memfd_create("input", 0);
    FUZZ_MUST(arena_defer(arena, close_file, fd, &err));
    FUZZ_MUST(file_write(*fd, content, &err));
    return *fd;
}

const char *fuzz_line(struct view *rest, struct arena *arena)
{
    struct view line;
    if (!view_split(rest, '\n', &line) || !line.size)
        return NULL;
    char *copy = fuzz_alloc(arena, line.size + 1);
    memcpy(copy, line.data, line.size);
    copy[line.size] = '\0';
    return copy;
}
