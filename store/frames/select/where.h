/* `where`: terms joined by AND and OR, tried on a group's frames at once. */
#pragma once

#include "store/frames/select/frame_key.h"

/* A comparison is the set of outcomes that it accepts. With none, the term is a bare key. */
enum where_outcome {
    OUTCOME_LESS = 1,
    OUTCOME_EQUAL = 2,
    OUTCOME_GREATER = 4,
    OUTCOME_APART = 8, /* neither: a NaN, or values of two types */
    OUTCOMES_UNEQUAL = OUTCOME_LESS | OUTCOME_GREATER | OUTCOME_APART,
};

enum where_joint { JOINT_AND, JOINT_OR, JOINT_END };

struct where_term {
    struct where_term *next;
    struct view source; /* the whole term, for messages */
    struct frame_key key;
    unsigned outcomes;
    enum where_joint joint; /* to the next. One JOINT_END ends each `where` parameter */
    bool is_negated;        /* a bare key after a `!` */
    /* KEY~GLOB, with the glob in `text`. A key may have a `~` in its name, so such a term also
     * holds for a frame that has `whole`: the term itself, taken as a bare key. */
    bool is_glob;
    struct frame_key whole;
    struct view text;
    bool is_number; /* the value is `number`: a boolean is 0 or 1, and pbc is its bits */
    double number;
    struct hash hash;
    const struct composition *formula;
};

/* A zeroed one accepts every frame. It views its texts, and lies in the arena. */
struct where {
    struct where_term *first, *last;
    size_t count;
};

enum { WHERE_MOST_TERMS = 1024 }; /* each is tried on every group */

/* Adds a condition that must also hold. A failure quotes the term, unless there are too many. */
enum status where_add(struct where *where, struct view text, struct arena *arena,
                      struct error *err);

/* Puts the term before the message of an error that is set. */
enum status where_blame(const struct where_term *term, struct error *err);

static inline bool where_term_orders(const struct where_term *term)
{
    return term->outcomes && term->outcomes != OUTCOME_EQUAL && term->outcomes != OUTCOMES_UNEQUAL;
}

/* Those of the frames in `mask` that match. */
uint64_t where_match(const struct where *where, const struct column_group *group, uint64_t mask);

/* False if its name alone rules out every frame of a trajectory. */
bool where_admits(const struct where *where, struct view trajectory);
