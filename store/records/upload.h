/* Uploaded files, which wait in the store for their job. A model's then stays, since it is read in
 * place. */
#pragma once

#include "store/core/store.h"

#define UPLOADS "uploads" /* their folder in the store */

/* While it is open, its file is safe from upload_collect(). */
struct upload {
    int fd;
    char path[PATH_MAX];
    bool is_compared_by_job; /* upload_finish() could not tell if its name holds something else */
};

enum status upload_open(const struct store *store, struct upload *upload, struct error *err);
enum status upload_write(struct upload *upload, struct view data, struct error *err);

/* Makes the file and its name survive a power loss. */
enum status upload_sync(const struct upload *upload, struct error *err);

/* Call it once all has been written, and it syncs the file. Unless `may_replace`, it is
 * STATUS_CONFLICT if `name` holds something else. Whether the file is any good is left to its job.
 */
enum status upload_finish(const struct store *store, struct upload *upload, const char *name,
                          bool may_replace, struct error *err);

/* Closes it, if its descriptor is not negative, and removes the file if the catalog proves that no
 * model and no pending job uses it. */
void upload_close(const struct store *store, struct upload *upload);

/* The same for one that no job was given. It does not wait for the catalog's writer. */
void upload_discard(struct upload *upload);

/* Removes every uploaded file that is not open, and that upload_close() would remove. */
void upload_collect(const struct store *store);

/* Until `*fd` is closed, no file is removed that a later snapshot of the catalog uses. */
enum status upload_keep_all(const struct store *store, int *fd, struct error *err);

/* The name in uploads/ of the file that a value of TABLE_PENDING_JOBS waits to ingest, or "". */
struct view upload_of_pending_job(struct view value);

bool upload_is_any_open(const struct store *store);

/* Sets the error for an upload to a name in use. */
enum status upload_name_is_taken(const char *name, struct error *err);
