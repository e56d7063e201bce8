/* Lends spans of files that are in the page cache, so that pieces are copied without their gaps.
 * Mapping a page costs as much as reading it, so the latest mappings are kept: the ranks of a job
 * each want other columns of the same rows. */
#pragma once

#include "base/file.h"

enum { FILE_SPAN_LEAST_BYTES = 512 << 10, FILE_SPAN_MOST_BYTES = 8 << 20 };

/* Any thread may use it. */
struct file_maps;

/* NULL if memory runs out. */
struct file_maps *file_maps_open(void);

/* Every descriptor must have been forgotten. Accepts NULL. */
void file_maps_close(struct file_maps *maps);

/* Call it before a descriptor is closed, when no copy uses it. */
void file_maps_forget(struct file_maps *maps, int fd);

struct file_span {
    int fd;
    uint64_t offset;
    size_t size;
};

/* It may be abandoned at any read of `span`, so it must hold no lock and own nothing. */
typedef void file_span_fn(void *state, const char *span);

/* False if the span is of a size that does not pay, is not cached, cannot be mapped, or was cut off
 * the file before `copy` ended. Read it then, which tells what is wrong. As after a read, only the
 * file's stamp proves that the bytes were not changed meanwhile. `budget` may be NULL. */
bool file_maps_copy(struct file_maps *maps, struct read_budget *budget, struct file_span span,
                    file_span_fn *copy, void *state);
