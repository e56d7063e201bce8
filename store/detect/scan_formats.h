/* Which kinds of file a scan takes: "all", or a list such as "xyz,vasp-xml". A list may name
 * compressions too, and one that names none takes them all. The store remembers it. */
#pragma once

#include "store/core/store.h"
#include "store/detect/file_type.h"

/* What slabd 0.1.0 took. A store that it wrote goes on with these, so that an upgrade adds nothing
 * to anyone's data unasked; and such files have the first claim to a name. */
#define FIRST_FORMATS "con,xyz,safetensors,npy,gzip,zstd"

enum { SCAN_FORMATS_BYTES = 256 };

/* STATUS_BAD_REQUEST names the kinds that there are. */
enum status scan_formats_check(const char *list, struct error *err);

/* `type` is that of `path`, and is not unknown. */
bool scan_formats_take(const char *list, struct file_type type, const char *path);

enum status scan_formats_read(struct txn *txn, char list[SCAN_FORMATS_BYTES], struct error *err);
enum status scan_formats_write(struct txn *txn, const char *list, struct error *err);

/* Checks the list, and writes it unless it is NULL or the store has it already. */
enum status scan_formats_remember(const struct store *store, const char *list, struct error *err);
