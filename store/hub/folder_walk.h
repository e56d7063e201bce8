/* Lists the files on disk that a repository may serve. */
#pragma once

#include "base/bytes.h"
#include "store/core/confinement.h"
#include "store/hub/repository_file.h"

struct folder_walk {
    const struct data_folders *folders;
    const char *root; /* a file's `relative` is its path below this */
    bool takes_dot_files;
    /* Whether to list a file, by its path below the root. NULL lists them all. */
    bool (*wants)(const struct data_folders *folders, const char *relative);
    struct arena *arena; /* for the paths */
    struct bytes *files; /* gains a struct repository_file for each */
    size_t entries;      /* files listed and folders entered */
};

/* Walks `folder`, which is the root or lies below it. Matches of --exclude, and what is out of
 * bounds, are not there. STATUS_TOO_LARGE past HUB_MAX_ENTRIES. */
enum status folder_walk_run(struct folder_walk *walk, const char *folder, struct error *err);
