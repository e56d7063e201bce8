/* Splits the second line of an XYZ frame into keys and values. */
#pragma once

#include "base/arena.h"

enum { XYZ_MAX_PAIRS = 4096 };

enum xyz_spelling { XYZ_BARE_KEY, XYZ_WORD, XYZ_QUOTED, XYZ_BRACKETED };

/* Quotes and escapes are taken off, but brackets stay. */
struct xyz_pair {
    struct view key;
    struct view value;
    enum xyz_spelling spelling;
    bool is_taken;    /* by the reader, as the cell or the columns, so it is not metadata */
    bool is_no_label; /* whatever its name, as its dialect knows */
    /* The value's numbers, if a pattern has read them already. */
    const double *numbers;
    size_t number_count;
};

/* Views the line and the arena. A repeated key keeps its last value. */
struct xyz_pairs {
    struct xyz_pair *items;
    size_t count;
    struct view comment; /* the whole line, if it is, or may be, free text */
    struct view clash;   /* a key that was given two values */
    bool has_repeats;
};

/* Errors name no line. */
enum status xyz_pairs_parse(struct view line, struct arena *arena, struct xyz_pairs *pairs,
                            struct error *err);

/* The pair with a value and this key, or failing that this key in another case; else NULL. */
struct xyz_pair *xyz_pairs_find(const struct xyz_pairs *pairs, const char *key);

/* Whether exactly one blank parts a pair's unquoted value from the key of `next`. */
bool xyz_pairs_adjoin(const struct xyz_pair *pair, const struct xyz_pair *next);
