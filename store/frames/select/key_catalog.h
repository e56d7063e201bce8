/* Which metadata keys and per-atom arrays the stored frames have. */
#pragma once

#include "store/frames/catalog/trajectory.h"
#include "store/frames/select/frame_key.h"

/* Remembers, for a few names, a trajectory that has them, so that each page need not search for
 * one again. Any thread may use it. */
struct glossary;

enum status glossary_open(struct glossary **glossary, struct error *err);
void glossary_close(struct glossary *glossary);

/* Sets of column kinds. */
enum {
    KINDS_NUMERIC = 1 << COLUMN_NUMBER | 1 << COLUMN_BOOL,
    KINDS_SCALAR = KINDS_NUMERIC | 1 << COLUMN_STRING,
    KINDS_METADATA = KINDS_SCALAR | 1 << COLUMN_COMPOUND,
    KINDS_PER_ATOM = 1 << COLUMN_ARRAY | 1 << COLUMN_TEXT_ARRAY,
};

/* A name as some stored frame has it. */
struct glossary_entry {
    enum column_kind kind;
    uint64_t width; /* the value of a COLUMN_ARRAY or a COLUMN_COMPOUND */
};

/* STATUS_NOT_FOUND if no stored frame has a column of this name and of one of these kinds. */
enum status glossary_find(struct glossary *glossary, struct txn *catalog, struct view name,
                          unsigned kinds, struct glossary_entry *entry, struct error *err);

/* Fails with STATUS_BAD_REQUEST, and lists the names near an unknown one: those of keys, of stored
 * columns of these kinds, and `others`. */
enum status glossary_refuse(struct txn *catalog, struct view name, unsigned kinds,
                            const char *const *others, size_t other_count, struct error *err);

/* STATUS_BAD_REQUEST for a metadata key that no stored frame has with one of these kinds. */
enum status glossary_check(struct glossary *glossary, struct txn *catalog, const struct key *key,
                           unsigned kinds, struct error *err);
