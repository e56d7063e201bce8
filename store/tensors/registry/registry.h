/* The catalog's records of models, their files and their tensors.
 *
 *   draft --registry_stage()--> staged --registry_publish()--> named --registry_remove()--> gone
 *                                  `-----registry_discard()--> gone
 *
 * Readers find a model only by its name, so they see all of it or none. */
#pragma once

#include "base/arena.h"
#include "store/core/confinement.h"
#include "store/core/store.h"
#include "store/tensors/tensor.h"

/* Plain data. */
struct model {
    uint32_t id;
    struct hash version;
    uint32_t files;
    uint64_t tensors;
    uint64_t bytes;
};

/* What only a model's own page needs. */
struct model_details {
    uint64_t elements[DTYPE_COUNT]; /* by dtype_number() */
    struct view metadata;           /* a JSON object */
};

/* A model that has been read, and is not yet stored. */
struct model_draft {
    struct model_file source; /* see registry_source() */
    struct hash version;
    struct view metadata; /* a JSON object */
    struct model_file *files;
    size_t file_count;
    struct tensor *tensors; /* distinct, in byte order of their names */
    size_t tensor_count;
};

/* A model whose tensors are in the catalog under an id that no name points to yet. */
struct staged_model {
    uint32_t id;
    uint64_t tensors;
    struct view record; /* for registry_publish(); in the arena given to registry_stage() */
};

/* Stores it under a new id, in transactions of its own. */
enum status registry_stage(const struct store *store, const struct model_draft *draft,
                           struct arena *arena, struct staged_model *staged, struct error *err);

/* Stores it and points `name` at it, all in the caller's transaction, so no ingest lock is needed.
 */
enum status registry_put(struct txn *txn, const char *name, const struct model_draft *draft,
                         struct arena *arena, struct error *err);

/* Points `name` at a staged model, and removes the model that it named before. */
enum status registry_publish(struct txn *txn, const char *name, const struct staged_model *staged,
                             struct error *err);

/* Removes a staged model that will not be published. */
enum status registry_discard(struct txn *txn, const struct staged_model *staged, struct error *err);

/* The path that the model was read from, as registry_source() gives it.
 * STATUS_NOT_FOUND if no model has this name. */
enum status registry_source_path(struct txn *txn, const char *name, const char **path,
                                 struct error *err);

/* STATUS_NOT_FOUND if no model has this name. */
enum status registry_remove(struct txn *txn, const char *name, struct error *err);

enum status registry_find_model(struct txn *txn, struct view name, struct model *model,
                                struct error *err);

/* For a value of TABLE_MODELS, whose keys are the models' names. */
enum status registry_decode_model(struct view record, struct model *model, struct error *err);

/* The metadata is valid as long as `txn`. */
enum status registry_details(struct txn *txn, const struct model *model,
                             struct model_details *details, struct error *err);

/* What the model was read from. Its path is valid as long as `txn`. It is absolute, or for an
 * upload relative to the store, or "" for raw regions. Only an index has a stamp here, since any
 * other source is the model's one file. */
enum status registry_source(struct txn *txn, const struct model *model, struct model_file *source,
                            struct error *err);

/* The paths are copied into `arena`, so they outlast `txn`. An upload's is made absolute. */
enum status registry_file(struct txn *txn, const struct model *model, uint32_t index,
                          struct arena *arena, struct model_file *file, struct error *err);

/* Gives a model of one file, which is also its source, another path and stamp. */
enum status registry_move(struct txn *txn, const struct model *model, const struct model_file *file,
                          struct error *err);

/* What is known of the content of an uploaded model's file. */
struct model_checksum {
    bool is_known; /* false if its file was already lost or changed when the store migrated */
    struct hash hash;
    struct stamp refused; /* the file's when it last failed the checksum, or zeros */
};

enum status registry_checksum(struct txn *txn, const struct model *model,
                              struct model_checksum *checksum, struct error *err);
enum status registry_put_checksum(struct txn *txn, const struct model *model,
                                  const struct model_checksum *checksum, struct error *err);

/* A sharded model or raw regions may wait for something, and are not to be read until then. The
 * text says what, and is "" if they do not. Registering the model again ends the wait. */
enum status registry_set_waiting(struct txn *txn, const struct model *model, const char *waits_for,
                                 struct error *err);

/* The text is valid as long as `txn`. */
enum status registry_waiting(struct txn *txn, const struct model *model, const char **waits_for,
                             struct error *err);

/* The tensor borrows `name`, and its shape lies in `arena`, so it outlasts `txn`. */
enum status registry_find_tensor(struct txn *txn, const struct model *model, struct view name,
                                 struct arena *arena, struct tensor *tensor, struct error *err);

/* What a decoded tensor's shape and strides borrow. */
struct shape_room {
    uint64_t dims[MAX_RANK], strides[MAX_RANK];
};

/* Walks a model's tensors in byte order of their names. It must not be copied. */
struct tensor_walk {
    struct tensor tensor; /* its name is valid as long as the transaction; its shape, for a step */
    struct view position; /* short, and valid as long as the transaction */
    struct db_cursor cursor;
    struct shape_room room;
    char from[DB_MAX_KEY];
    bool damaged;
};

/* Starts at `position`, which came from an earlier walk, or is empty for the first tensor. */
void tensor_walk_begin(struct tensor_walk *walk, struct txn *txn, const struct model *model,
                       struct view position);

/* These two work as db_cursor_next() and db_cursor_finish() do. */
bool tensor_walk_next(struct tensor_walk *walk);
enum status tensor_walk_finish(struct tensor_walk *walk, enum status status, struct error *err);
