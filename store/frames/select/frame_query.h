/* Which frames a request wants, and in what order. */
#pragma once

#include "base/cancel.h"
#include "base/slice.h"
#include "store/frames/select/key_catalog.h"
#include "store/frames/select/where.h"

enum uniqueness { UNIQUE_NONE, UNIQUE_HASH, UNIQUE_STRUCTURE };
enum ordering { ORDER_BY_NAME, ORDER_BY_KEY, ORDER_SHUFFLED };

/* Views its parameters, and lies in the arena that they were parsed with. */
struct frame_query {
    const struct trajectory *trajectory; /* the only one to look in, or NULL */
    struct hash identity;                /* the same for the same parameters */
    struct slice slice;
    struct where where;
    bool has_only;
    bool only[ELEMENT_COUNT];
    enum uniqueness unique;
    struct frame_key *unique_keys; /* in which frames of one structure must agree to be the same */
    size_t unique_key_count;
    bool has_keep, keeps_latest;
    bool has_split, has_split_key;
    double split_from, split_to;
    struct frame_key split_key;
    uint64_t part, parts;
    enum ordering ordering;
    struct frame_key sort_key;
    bool descending;
    uint64_t seed;
    const struct dataset *dataset; /* the only one to look in, or NULL */
    struct cancel_check cancel;    /* if it is set, scans ask it */
};

/* Selects every frame of the store or, if it is given, of one trajectory, which it borrows. */
void frame_query_begin(struct frame_query *query, const struct trajectory *trajectory);

/* Selects every frame of a dataset, which it borrows. The dataset then stands where one trajectory
 * would: `slice`, `part`, `shuffle` and the default order go by the indexes in it. */
void frame_query_begin_dataset(struct frame_query *query, const struct dataset *dataset);

/* Applies one parameter, and passes over a name that is no step of a selection. Only `where` may
 * be given twice. */
enum status frame_query_set(struct frame_query *query, const char *name, struct view value,
                            struct arena *arena, struct error *err);

/* Whether it has a step that goes by the frames' columns, and not by their places alone. */
bool frame_query_reads_columns(const struct frame_query *query);

/* After the last parameter: checks that they fit together, and that their keys exist. */
enum status frame_query_check(const struct frame_query *query, struct key_catalog *key_catalog,
                              struct txn *catalog, struct error *err);

/* Spreads the bits of a number. It decides splits and shuffles, so it must never change. */
static inline uint64_t frame_query_mix(uint64_t value)
{
    value = (value ^ value >> 33) * 0xFF51AFD7ED558CCD;
    value = (value ^ value >> 33) * 0xC4CEB9FE1A85EC53;
    return value ^ value >> 33;
}
