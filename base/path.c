/* Joins, splits and compares paths as text. */
#include "base/path.h"

#include <string.h>

bool path_is_within(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return !strncmp(path, folder, size) &&
           (path[size] == '/' || path[size] == '\0' || !strcmp(folder, "/"));
}

/* Appends the segments of `rest` to the first `size` bytes of `path`. Returns the new size. */
static size_t add_segments(char *path, size_t size, struct view rest)
{
    for (struct view segment; view_split(&rest, '/', &segment);) {
        if (view_is(segment, "..")) {
            const char *slash = memrchr(path, '/', size);
            size = slash ? (size_t)(slash - path) : 0;
        } else if (segment.size && !view_is(segment, ".")) {
            path[size++] = '/';
            memcpy(path + size, segment.data, segment.size);
            size += segment.size;
        }
    }
    return size;
}

char *path_join(struct arena *arena, struct view base, const char *name)
{
    char *path = arena_alloc(arena, base.size + strlen(name) + 3);
    if (!path)
        return NULL;
    size_t size = name[0] == '/' ? 0 : add_segments(path, 0, base);
    size = add_segments(path, size, view_of(name));
    if (!size)
        path[size++] = '/';
    path[size] = '\0';
    return path;
}

struct view path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return (struct view){path, slash ? (size_t)(slash - path) : 0};
}

const char *path_last(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
