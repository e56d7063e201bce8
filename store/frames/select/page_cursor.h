/* How far a reader has come through a selection. It is what a cursor holds. */
#pragma once

#include "store/frames/select/frame_query.h"
#include "store/frames/select/ranking.h"

/* The trajectories that a selection covers: those that were published when it began. An ingest
 * takes its ids under the store's lock, so any that is published later has a higher id. The same
 * goes for a step of growth, which is numbered like an id. The set can therefore only shrink, and
 * its highest number and its size are enough to identify it. */
struct selection_scope {
    uint32_t highest_id;
    uint32_t trajectories;
};

/* The scope that a selection begun now would see. */
enum status selection_scope_of(struct txn *catalog, const struct frame_query *query,
                               struct selection_scope *scope, struct error *err);

static inline bool selection_scope_equals(struct selection_scope a, struct selection_scope b)
{
    return a.highest_id == b.highest_id && a.trajectories == b.trajectories;
}

/* Plain data. Start one as `{.scope = scope}`. */
struct page_cursor {
    struct selection_scope scope;
    bool is_counted; /* `total` and `fingerprint` are set */
    uint64_t total;
    uint64_t fingerprint; /* see struct match_scan */
    uint64_t position;    /* how many of the scope's matches have been passed */
    uint32_t checked_id;  /* no replacement with an id up to this one has taken frames from it */
    /* The last match passed, by its sort value and name, which still work if it is deleted. */
    bool has_last;
    uint64_t key;
    uint32_t frame;
    size_t text_size, name_size;
    char text[RANK_TEXT_BYTES], name[DB_MAX_KEY];
};

static inline bool page_cursor_has_more(const struct page_cursor *cursor)
{
    return !cursor->is_counted || cursor->position < cursor->total;
}

void page_cursor_encode(const struct page_cursor *cursor, const struct frame_query *query,
                        struct bytes *out);

/* STATUS_BAD_REQUEST if it was made for another query, and STATUS_CONFLICT if the query's one
 * trajectory has been replaced since. */
enum status page_cursor_decode(struct view encoded, const struct frame_query *query,
                               struct page_cursor *cursor, struct error *err);
