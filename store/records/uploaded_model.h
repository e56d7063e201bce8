/* An uploaded model's file belongs to the store, which has its only copy. The catalog knows it by a
 * path relative to the store and by a checksum, so the store may be moved, copied or restored. Its
 * stamp only saves reading it again: a file with the registered stamp has passed the checksum. */
#pragma once

#include "store/tensors/registry/registry.h"

struct uploaded_model {
    struct model model;
    struct model_file file; /* where it lies in this store */
    struct model_checksum checksum;
    const char *old_path; /* if the catalog still knows it as format 1 does, by this path */
};

/* STATUS_NOT_FOUND unless `name` holds an uploaded model. The paths are in `arena`. */
enum status uploaded_model_find(struct txn *txn, struct view name, struct arena *arena,
                                struct uploaded_model *found, struct error *err);

/* Finds them all, but for those whose file cannot be told for damage. A damaged checksum counts as
 * not known. `name` views the transaction. */
typedef enum status uploaded_model_fn(void *context, struct view name,
                                      const struct uploaded_model *found, struct error *err);
enum status uploaded_model_visit(struct txn *txn, uploaded_model_fn *visit, void *context,
                                 struct error *err);

/* Writes its path, its stamp and its checksum. */
enum status uploaded_model_save(struct txn *txn, const struct uploaded_model *uploaded,
                                struct error *err);

/* Makes an uploaded file durable, and reads its checksum. */
enum status uploaded_model_seal(const char *path, struct hash *checksum, struct error *err);

/* Follows registry_publish() for a model that was read from an upload. */
enum status uploaded_model_publish(struct txn *txn, const char *name, struct hash checksum,
                                   struct error *err);

enum model_match {
    MODEL_DIFFERS,
    MODEL_IS_WANTED, /* the name is free, or the file repairs what it holds */
    MODEL_SAME,
};

/* Compares the file at `path` with the model of this name, whether that was uploaded or not.
 * `checksum` is the file's, or NULL to have it read if need be. */
enum status uploaded_model_match(struct txn *txn, const char *name, const char *path,
                                 const struct hash *checksum, enum model_match *match,
                                 struct error *err);

/* Call it before taking the snapshot in which to read a model's file. If the model is an upload
 * whose stamp has changed, it reads the whole file, and registers the new stamp if that passes the
 * checksum; the version stays. That is STATUS_WOULD_BLOCK unless `may_block`. A file that is lost
 * or fails is STATUS_CONFLICT. A name that is free or damaged is left for the caller to find so. */
enum status uploaded_model_refresh(const struct store *store, struct view name, bool may_block,
                                   struct error *err);

/* Reads its file whole. STATUS_DAMAGED unless it is the one that was uploaded. */
enum status uploaded_model_verify(const struct uploaded_model *uploaded, struct error *err);
