/* What the catalog remembers of each file that an ingest has tried. */
#pragma once

#include "base/arena.h"
#include "base/file.h"
#include "store/records/entry_check.h"
#include "store/records/ingest_options.h"
#include "store/records/job.h"

/* Known by both its paths. When read from the catalog, it views the transaction. */
struct source {
    const char *path;     /* absolute */
    const char *relative; /* "" for an upload */
    const char *name;     /* of its entry, which may since have been deleted; "" if it had none */
    enum file_kind kind;
    uint64_t fingerprint; /* of the file and its shards when last tried; 0 once it is gone */
    bool failed;          /* when last tried */
    uint64_t items;       /* frames or tensors */
    uint64_t size;
    uint64_t modified_ns;
    struct ingest_options options;
    struct view warnings;

    /* A record of format 1 lacks the rest, which then is empty or 0. */
    const char *folder_name;
    const char *folder_alias;     /* see struct data_folder */
    uint64_t data_fingerprint;    /* of the sizes and modification times that made its entry */
    struct hash content;          /* of a trajectory's text */
    uint64_t waiting_fingerprint; /* of a checkpoint that the last scan found half written */
};

/* STATUS_NOT_FOUND if the file was never tried. */
enum status source_find(struct txn *txn, const char *path, const char *relative,
                        struct source *source, struct error *err);

/* Reads a value of TABLE_SOURCES. */
enum status source_decode(struct view value, struct source *source, struct error *err);

/* A copy that outlasts the transaction, or NULL if memory runs out. */
struct source *source_copy(const struct source *source, struct arena *arena);

/* `source` may view `txn`, but is then no longer valid. */
enum status source_put(struct txn *txn, const struct source *source, struct error *err);
enum status source_remove(struct txn *txn, const char *path, const char *relative,
                          struct error *err);

/* The absolute path behind the model or trajectory of this name, valid as long as `txn`: "" for an
 * uploaded trajectory, relative to the store for an uploaded model, and NULL if the name is free or
 * its record is damaged. */
enum status source_path_of_name(struct txn *txn, enum file_kind kind, const char *name,
                                const char **path, struct error *err);

/* Whether the entry of this name is there and undamaged; see entry_check.h for `depth`. */
enum status source_entry_is_intact(const struct store *store, struct txn *txn, enum file_kind kind,
                                   const char *name, enum check_depth depth, bool *intact,
                                   struct error *err);

/* Whether the entry that a source made is still its own. */
enum status source_has_entry(struct txn *txn, const struct source *source, bool *has,
                             struct error *err);
