/* Whole reads and writes on descriptors, and a way to tell that a file has changed. */
#pragma once

#include "base/error.h"
#include "base/view.h"

#include <sys/stat.h>

/* Plain data. The change time is part of it because a copy can restore the modification time. */
struct stamp {
    uint64_t size;
    uint64_t inode;
    uint64_t modified_ns;
    uint64_t changed_ns;
};

struct stamp stamp_of(const struct stat *info);
bool stamp_equals(struct stamp a, struct stamp b);

/* The same but for the inode number, which FUSE does not keep. */
bool stamp_same_data(struct stamp a, struct stamp b);

/* File times advance in ticks, so a write in the tick of the last one would leave the stamp as it
 * is. This waits until that tick is over, after which any write shows. */
void stamp_settle(struct stamp stamp);

enum status file_stamp(int fd, struct stamp *stamp, struct error *err);

/* Reads exactly `size` bytes. A file that ends sooner has changed: STATUS_CONFLICT. */
enum status file_read(int fd, uint64_t offset, void *out, size_t size, struct error *err);

/* For a thread that must not wait, such as an event loop. A zeroed one allows a few small reads. */
struct read_budget {
    size_t spent;
};

/* With a NULL budget, the same as file_read(). Otherwise STATUS_WOULD_BLOCK unless the bytes are
 * known to be in the page cache, and once the budget is spent. */
enum status file_read_within(struct read_budget *budget, int fd, uint64_t offset, void *out,
                             size_t size, struct error *err);

/* False on a network, FUSE or overlay file system, where even stat() may wait for long. */
bool file_is_on_local_disk(int fd);

/* The start of a file such as those in /proc, with a NUL after it. Empty if it cannot be read. */
struct view file_read_start(const char *path, char *text, size_t room);

enum status file_write(int fd, struct view data, struct error *err);

/* Creates a folder and its parents, durably. One that exists is no error. */
enum status folder_create(const char *path, struct error *err);

/* Makes the names in a folder survive a power loss. */
enum status folder_sync(const char *path, struct error *err);

/* Closes `*fd` unless it is negative, and sets it to -1. */
void file_close(int *fd);
