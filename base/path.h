/* Paths as text. Nothing here looks at the disk, so links are not followed. */
#pragma once

#include "base/arena.h"

/* Whether `path` is `folder` or lies below it. */
bool path_is_within(const char *path, const char *folder);

/* `name` taken from the folder `base`, with "." and ".." worked out; NULL if memory runs out. */
char *path_join(struct arena *arena, struct view base, const char *name);

/* The text before, and after, the last '/'. */
struct view path_parent(const char *path);
const char *path_last(const char *path);
