/* Open descriptors of models' files, and the proof that a file is still the registered one. */
#pragma once

#include "base/arena.h"
#include "store/tensors/registry/file_maps.h"
#include "store/tensors/tensor.h"

enum { FILE_CACHE_MAX_IDLE = 128 };

/* Any thread may use it. All readers of a file share one descriptor. Of those that nobody uses it
 * keeps FILE_CACHE_MAX_IDLE, for some seconds, so that a deleted file gives its space back. */
struct file_cache;

enum status file_cache_open(struct file_cache **cache, struct error *err);

/* Accepts NULL. Every lease and hold must have ended. */
void file_cache_close(struct file_cache *cache);

struct file_lease {
    int fd;
    struct open_file *open;
    struct file_maps *maps; /* NULL unless the file is on a local disk */
    bool may_wait;
};

/* Lends a descriptor for one short burst of reads. With a budget it never waits: a file that is not
 * open yet, or not on a local disk, is STATUS_WOULD_BLOCK. */
enum status file_lease_begin(struct file_cache *cache, const struct model_file *file,
                             const struct read_budget *budget, struct file_lease *lease,
                             struct error *err);

/* Takes the result of the reads, and returns it unless the file has changed. Only after STATUS_OK
 * may the bytes that were read be used. */
enum status file_lease_end(struct file_cache *cache, const struct model_file *file,
                           struct file_lease *lease, enum status status, struct error *err);

/* STATUS_CONFLICT if the file was changed, replaced or removed since it was registered. */
enum status model_file_check(const struct model_file *file, struct error *err);

/* The same through a lease, so that with a budget it never waits. */
enum status file_cache_check(struct file_cache *cache, const struct model_file *file,
                             const struct read_budget *budget, struct error *err);

/* Checks the file, and keeps it open until `arena` is reset. Leases on this `file` then outlast a
 * rename or a removal, and still fail after a write. Held files take at most a quarter of the
 * process's descriptors; one past that is only checked. */
enum status file_cache_hold(struct file_cache *cache, struct model_file *file,
                            const struct read_budget *budget, struct arena *arena,
                            struct error *err);

/* The value for `target_hash` of a file at this path. */
uint64_t model_file_target(const char *path);
