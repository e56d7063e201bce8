/* The folders that slabd may read data from, and the paths that users know their files by. */
#pragma once

#include "base/path.h"

struct data_folder {
    const char *name;  /* prefixes its names and relative paths; "" for none */
    const char *path;  /* absolute, without links */
    const char *given; /* the path as its user wrote it; may be NULL */
    const char *alias; /* `given` made absolute, with its links left in; may be NULL */
};

/* Borrows everything, and does not change once set up, so any thread may use it. */
struct data_folders {
    struct data_folder *items;
    size_t count;
    const char *const *excludes; /* globs */
    size_t exclude_count;
    const char *const *hub_files; /* globs: further files that the Hub mirror serves */
    size_t hub_file_count;
    const char *store; /* never read as data, even inside a data folder; may be NULL */
    bool follow_symlinks;
    bool are_served; /* they are a server's, and not the paths of one ingest */
};

/* A file or folder in a data folder. */
struct data_place {
    const struct data_folder *folder;
    const char *path;     /* absolute; links below the data folder are not resolved */
    const char *relative; /* as users see it, after the folder's name; "" for an unnamed root */
};

/* Reads one "[NAME=]PATH" argument, which it borrows. The path must exist. */
enum status data_folder_parse(const char *argument, struct arena *arena, struct data_folder *folder,
                              struct error *err);

/* Sets the folder's alias from the path that its user wrote. */
enum status data_folder_set_alias(struct data_folder *folder, const char *given,
                                  struct arena *arena, struct error *err);

/* The part of a relative path that follows the folder's name, or NULL if it has another start. */
const char *data_folder_below(const struct data_folder *folder, const char *relative);

/* The place of `path`, which is absolute, lies in `folder`, and is borrowed. */
enum status data_folder_place(const struct data_folder *folder, const char *path,
                              struct arena *arena, struct data_place *place, struct error *err);

/* Fills `items` from the "[NAME=]DIR" arguments of --data. Several folders need distinct names. */
enum status data_folders_parse(struct data_folders *folders, const char *const *arguments,
                               size_t count, struct arena *arena, struct error *err);

/* Whether a scan passes over this relative path: a dot file, or a match of --exclude. */
bool data_folders_pass_over(const struct data_folders *folders, const char *relative);

/* Whether a scan passes over this absolute path, or a folder on the way to it. */
bool data_folders_hide(const struct data_folders *folders, const char *path);

/* The same, but only --exclude counts, and a leading dot does not. */
bool data_folders_exclude(const struct data_folders *folders, const char *path);
