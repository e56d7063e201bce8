/* How far a reader has come through a selection. It is what a cursor holds. */
#pragma once

#include "store/frames/select/frame_query.h"
#include "store/frames/select/ranking.h"

/* The trajectories that a selection covers: those that were published when it began. An ingest
 * takes its ids under the store's lock, so any that is published later has a higher id. The set can
 * therefore only shrink, and its highest id and its size are enough to identify it. */
struct era {
    uint32_t horizon;
    uint32_t trajectories;
};

/* The era that a selection begun now would see. */
enum status era_of(struct txn *catalog, const struct frame_query *query, struct era *era,
                   struct error *err);

static inline bool era_equals(struct era a, struct era b)
{
    return a.horizon == b.horizon && a.trajectories == b.trajectories;
}

/* Plain data. Start one as `{.era = era}`. */
struct bookmark {
    struct era era;
    bool is_counted; /* `total` and `fingerprint` are set */
    uint64_t total;
    uint64_t fingerprint; /* see struct match_scan */
    uint64_t position;    /* how many of the era's matches have been passed */
    /* The last match passed, by its sort value and name, which still work if it is deleted. */
    bool has_last;
    uint64_t key;
    uint32_t frame;
    size_t text_size, name_size;
    char text[RANK_TEXT_BYTES], name[DB_MAX_KEY];
};

static inline bool bookmark_has_more(const struct bookmark *bookmark)
{
    return !bookmark->is_counted || bookmark->position < bookmark->total;
}

void bookmark_encode(const struct bookmark *bookmark, const struct frame_query *query,
                     struct bytes *out);

/* STATUS_BAD_REQUEST if it was made for another query, and STATUS_CONFLICT if the query's one
 * trajectory has been replaced since. */
enum status bookmark_decode(struct view encoded, const struct frame_query *query,
                            struct bookmark *bookmark, struct error *err);
