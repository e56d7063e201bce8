/* Uploaded files, which wait in the store for their job. A model's then stays, since it is read in
 * place. */
#pragma once

#include "store/core/store.h"

#define UPLOADS "uploads" /* their folder in the store */

/* While it is open, its file is safe from upload_collect(). */
struct upload {
    int fd;
    char path[PATH_MAX];
};

enum status upload_open(const struct store *store, struct upload *upload, struct error *err);
enum status upload_write(struct upload *upload, struct view data, struct error *err);

/* Call it once all has been written. Unless `may_replace`, it is STATUS_CONFLICT if `name` holds
 * something else. Whether the file is any good is left to its job. */
enum status upload_finish(const struct store *store, struct upload *upload, const char *name,
                          bool may_replace, struct error *err);

/* Closes it, if its descriptor is not negative, and removes the file unless a model uses it. */
void upload_close(const struct store *store, struct upload *upload);

/* The same for one that no job was given. It does not wait for the catalog's writer. */
void upload_discard(struct upload *upload);

/* Removes every uploaded file that is neither open nor a model's. */
void upload_collect(const struct store *store);

/* Sets the error for an upload to a name in use. */
enum status upload_name_is_taken(const char *name, struct error *err);
