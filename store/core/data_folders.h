/* The folders that slabd may read data from, and the paths that users know their files by. */
#pragma once

#include "base/path.h"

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

/* Whether a scan passes over this relative path: a dot file, or a match of --exclude. */
bool folders_pass_over(const struct folders *folders, const char *relative);

/* Whether a scan passes over this absolute path, or a folder on the way to it. */
bool folders_hide(const struct folders *folders, const char *path);
