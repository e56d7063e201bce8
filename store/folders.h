/* The data folders, and the rule that no path leaves them. */
#pragma once

#include "base/arena.h"
#include "base/file.h"

struct folder {
    const char *name;  /* prefixes its names and relative paths; "" for none */
    const char *path;  /* absolute, without links */
    const char *given; /* the path as its user wrote it; may be NULL */
};

/* Borrows everything, and does not change once set up, so any thread may use it. */
struct folders {
    struct folder *items;
    size_t count;
    const char *const *excludes; /* globs */
    size_t exclude_count;
    const char *store; /* never read as data, even inside a data folder; may be NULL */
    bool follow_symlinks;
};

/* A file or folder in a data folder. */
struct place {
    const struct folder *folder;
    const char *path;     /* absolute; links below the data folder are not resolved */
    const char *relative; /* as users see it, after the folder's name; "" for an unnamed root */
};

/* Reads one "[NAME=]PATH" argument, which it borrows. The path must exist. */
enum status folder_parse(const char *argument, struct arena *arena, struct folder *folder,
                         struct error *err);

/* The place of `path`, which is absolute, lies in `folder`, and is borrowed. */
enum status folder_place(const struct folder *folder, const char *path, struct arena *arena,
                         struct place *place, struct error *err);

/* Fills `items` from the "[NAME=]DIR" arguments of --data. Several folders need distinct names. */
enum status folders_parse(struct folders *folders, const char *const *arguments, size_t count,
                          struct arena *arena, struct error *err);

/* Finds a path that a user gave, absolute or relative to a data folder. STATUS_FORBIDDEN if it
 * lies outside them, whether or not it exists; STATUS_NOT_FOUND if it is missing. */
enum status folders_locate(const struct folders *folders, const char *given, struct arena *arena,
                           struct place *place, struct error *err);

/* Opens a regular file to read, and then checks where the open file really lies: in a data
 * folder, or in the Hub cache repository that `path` is in. The messages do not name the file.
 * STATUS_NOT_FOUND if it is missing, STATUS_FORBIDDEN if it leads outside. With NULL `folders`,
 * for the store's own files, any place will do. */
enum status folders_open(const struct folders *folders, const char *path, int *fd,
                         struct stamp *stamp, struct error *err);

/* Whether following `path` to `real`, its form without links, stays within bounds. */
bool folders_allow(const struct folders *folders, const char *path, const char *real);

/* Whether a path without links belongs to the store. */
bool folders_is_store(const struct folders *folders, const char *real);

/* Whether a scan passes over this relative path: a dot file, or a match of --exclude. */
bool folders_pass_over(const struct folders *folders, const char *relative);

/* Whether a scan passes over this absolute path, or a folder on the way to it. */
bool folders_hide(const struct folders *folders, const char *path);

/* Whether `path` is `folder` or lies below it, going by the text alone. */
bool path_is_within(const char *path, const char *folder);

/* `name` taken from the folder `base`, with "." and ".." worked out; NULL if memory runs out. */
char *path_join(struct arena *arena, struct view base, const char *name);

/* The text before, and after, the last '/'. */
struct view path_parent(const char *path);
const char *path_last(const char *path);
