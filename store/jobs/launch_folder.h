/* A folder for all that MPI writes during one launch: its session files and its shared memory. MPI
 * cannot clean up after a kill, but whoever made the folder can, and so can the next launch. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>

struct launch_folder {
    char path[PATH_MAX];
    int lock; /* held while the folder is in use */
    bool is_in_dev_shm;
};

/* Makes it in the first of /dev/shm, $TMPDIR, /tmp and `store` that is writable and has room for
 * the ranks. Also removes those of this user that nobody holds. */
enum status launch_folder_open(const char *store, unsigned ranks, struct launch_folder *folder,
                               struct error *err);

/* Removes it, with all that it holds. */
void launch_folder_close(struct launch_folder *folder);
