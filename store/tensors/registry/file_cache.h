/* Open descriptors of models' files, and the proof that a file is still the registered one. */
#pragma once

#include "store/tensors/tensor.h"

enum { FILE_CACHE_SLOTS = 128 };

/* Any thread may use it. It keeps at most FILE_CACHE_SLOTS descriptors, and closes those that go
 * unused for some seconds, so that a deleted file gives its space back. */
struct file_cache;

enum status file_cache_open(struct file_cache **cache, struct error *err);

/* Accepts NULL. Every lease must have ended. */
void file_cache_close(struct file_cache *cache);

struct file_lease {
    int fd;
    struct file_slot *slot; /* NULL if the cache had no room */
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
