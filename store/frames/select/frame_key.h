/* The keys that a selection can name, and their values in a group's columns. */
#pragma once

#include "store/frames/codec/columns.h"
#include "store/frames/frame_properties.h"

enum frame_key_kind {
    KEY_NATOMS,
    KEY_FORMULA,
    KEY_ENERGY,
    KEY_ENERGY_PER_ATOM,
    KEY_FMAX,
    KEY_VOLUME,
    KEY_MASS,
    KEY_PBC,
    KEY_FRAME,
    KEY_TRAJECTORY,
    KEY_HASH,
    KEY_FORCES,
    KEY_VELOCITIES,
    KEY_STRESS,
    KEY_NELEMENTS, /* the metadata's, in a frame that has it */
    KEY_ELEMENT,   /* this and the next have no name of their own */
    KEY_METADATA,
};

enum frame_key_type {
    KEY_IS_REAL,
    KEY_IS_COUNT,
    KEY_IS_TEXT,
    KEY_IS_FLAG,  /* a frame has it or not */
    KEY_IS_MIXED, /* each frame has a type of its own */
};

/* Views the text that it was parsed from, or that call's arena. */
struct frame_key {
    enum frame_key_kind kind;
    struct view spelling; /* as it was asked for, without quotes */
    struct view name;     /* of its column, for an element or a metadata key */
};

/* For the kinds below KEY_ELEMENT. */
const char *frame_key_kind_name(enum frame_key_kind kind);
enum frame_key_type frame_key_type(const struct frame_key *key);

/* Any other spelling is a metadata key, which may not exist: see key_catalog.h. */
struct frame_key frame_key_named(struct view spelling);

/* Moves a key or a value from `rest` to `word`, with the spaces around it. It is bare, or in double
 * quotes with \" and \\, and a bare one ends at a space or at one of `stops`. */
enum status frame_key_take_word(struct view *rest, const char *stops, struct arena *arena,
                                struct view *word, bool *is_quoted, struct error *err);

/* Reads keys with commas between them, and drops repeats. */
enum { KEY_LIST_MOST = 256 };
enum status frame_key_parse_list(struct view text, struct arena *arena, struct frame_key **keys,
                                 size_t *count, struct error *err);

/* A key's values in one group. Bit i of a mask stands for frame i. */
struct frame_key_values {
    uint64_t numbers;
    uint64_t bools; /* their values are 0 and 1 in `number` */
    uint64_t texts;
    uint64_t others; /* present, with no value to compare */
    double number[GROUP_MAX_FRAMES];
    struct column strings;
};

void frame_key_load(const struct frame_key *key, const struct column_group *group,
                    struct frame_key_values *values);

/* Adds one of the columns that a metadata key has in a group. */
void frame_key_add_column(const struct column *column, struct frame_key_values *values);

/* Turns the texts that stand for NaN and the infinities into numbers, for those who reckon with
 * the values. To a comparison with a text, a category or a split they stay texts. */
void frame_key_take_not_finite(const struct frame_key *key, uint64_t mask,
                               struct frame_key_values *values);

/* The text of a frame that is among `texts`. It views the group or `buffer`. */
struct view frame_key_text(const struct frame_key *key, const struct column_group *group,
                           const struct frame_key_values *values, size_t frame,
                           char buffer[FORMULA_SIZE]);

/* The same for a frame that has a number or a boolean too, and for any frame if the key is a flag.
 * Equal values are spelled alike: 3, 0.25, NaN, true. */
struct view frame_key_spell(const struct frame_key *key, const struct column_group *group,
                            const struct frame_key_values *values, size_t frame,
                            char buffer[FORMULA_SIZE]);
