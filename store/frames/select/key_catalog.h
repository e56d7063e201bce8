/* Which metadata keys and per-atom arrays the stored frames have. */
#pragma once

#include "store/frames/catalog/dataset.h"
#include "store/frames/catalog/trajectory.h"
#include "store/frames/select/frame_key.h"

/* Remembers, for a few names, a trajectory that has them or a snapshot that has none, so that each
 * page need not search again. Any thread may use it. */
struct key_catalog {
    struct key_memory *memory;
    const struct dataset *dataset;
};

enum status key_catalog_open(struct key_catalog **key_catalog, struct error *err);
void key_catalog_close(struct key_catalog *key_catalog);

/* A view of it whose stored frames are those of the trajectories that a dataset holds, so that its
 * answers do not depend on the rest of the store. With NULL, they are the store's. */
static inline struct key_catalog key_catalog_within(const struct key_catalog *key_catalog,
                                                    const struct dataset *dataset)
{
    return (struct key_catalog){key_catalog->memory, dataset};
}

/* Sets of column kinds. */
enum {
    KINDS_NUMERIC = 1 << COLUMN_NUMBER | 1 << COLUMN_BOOL,
    KINDS_SCALAR = KINDS_NUMERIC | 1 << COLUMN_STRING,
    KINDS_METADATA = KINDS_SCALAR | 1 << COLUMN_COMPOUND,
    KINDS_PER_ATOM = 1 << COLUMN_ARRAY | 1 << COLUMN_TEXT_ARRAY,
};

/* A name as some stored frame has it. */
struct key_catalog_entry {
    enum column_kind kind;
    uint64_t width; /* the value of a COLUMN_ARRAY or a COLUMN_COMPOUND */
};

/* STATUS_NOT_FOUND if no stored frame has a column of this name and of one of these kinds. */
enum status key_catalog_find(struct key_catalog *key_catalog, struct txn *catalog, struct view name,
                             unsigned kinds, struct key_catalog_entry *entry, struct error *err);

/* Fails with STATUS_BAD_REQUEST, and lists the names near an unknown one: those of keys, of stored
 * columns of these kinds, and `others`. */
enum status key_catalog_refuse(const struct key_catalog *key_catalog, struct txn *catalog,
                               struct view name, unsigned kinds, const char *const *others,
                               size_t other_count, struct error *err);

/* STATUS_BAD_REQUEST for a metadata key that no stored frame has with one of these kinds. */
enum status key_catalog_check(struct key_catalog *key_catalog, struct txn *catalog,
                              const struct frame_key *key, unsigned kinds, struct error *err);
