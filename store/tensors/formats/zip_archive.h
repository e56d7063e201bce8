/* Reads the small entries of a zip archive, and tells where the others lie in its file. */
#pragma once

#include "base/arena.h"

#define ZIP_MAGIC "PK\3\4"

struct zip_archive;

/* It is closed with `arena`, and borrows `fd`. A fault of the file is STATUS_BAD_FILE. */
enum status zip_archive_open(int fd, uint64_t size, struct arena *arena,
                             struct zip_archive **archive, struct error *err);

/* The name of the first entry; "" if there is none. */
const char *zip_archive_first_name(const struct zip_archive *archive);

bool zip_archive_has(const struct zip_archive *archive, const char *name);

/* An entry of at most `limit` bytes, which may be compressed. */
enum status zip_archive_read(struct zip_archive *archive, const char *name, size_t limit,
                             struct arena *arena, struct view *content, struct error *err);

/* Where an entry lies, all within the file. It must not be compressed. */
enum status zip_archive_locate(struct zip_archive *archive, const char *name, uint64_t *start,
                               uint64_t *size, struct error *err);
