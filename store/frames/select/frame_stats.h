/* The statistics of a selection. They come from the frames' columns, so no group is opened. */
#pragma once

#include "store/frames/select/pager.h"

enum { STATS_MOST_GROUPS = 10000, STATS_MOST_SUMMARIES = 50000 /* groups times keys */ };

struct stats_choice {
    const struct frame_key *keys;
    size_t key_count;           /* with 0, the usual ones and all scalar metadata */
    const struct frame_key *by; /* or NULL */
};

/* Reads the parameters `keys` and `by`, either of which may be NULL, and checks that their keys
 * exist. The choice views them, and lies in `arena`. */
enum status stats_choice_parse(const char *keys, const char *by, struct key_catalog *key_catalog,
                               struct txn *catalog, struct arena *arena,
                               struct stats_choice *choice, struct error *err);

/* Which of the query's matches count. */
struct stats_extent {
    uint64_t limit; /* the first so many, in the query's order */
    /* If set, the matches are those of this cursor's first page, wherever it has come to since.
     * STATUS_CONFLICT if some have been replaced or deleted. */
    const struct page_cursor *as_of;
};

/* Appends them as JSON. It waits for its share of the pager's memory, as any scan does. */
enum status frame_stats_write(const struct pager *pager, struct txn *catalog,
                              const struct frame_query *query, struct stats_extent extent,
                              const struct stats_choice *choice, struct bytes *out,
                              struct error *err);
