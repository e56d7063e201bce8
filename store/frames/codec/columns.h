/* The searchable facts of each frame, packed for each group, so that a list or a selection never
 * opens the group itself. */
#pragma once

#include "base/bytes.h"
#include "base/hash.h"
#include "store/frames/frame.h"
#include "store/frames/frame_limits.h"

/* Gathers the frames of one group at a time. One thread at a time. */
struct columns_builder;

enum status columns_builder_open(struct columns_builder **builder, struct error *err);
void columns_builder_close(struct columns_builder *builder);

/* Starts a group, forgetting any frames added before. */
void columns_begin(struct columns_builder *builder);

/* Keeps nothing that `frame` views. */
enum status columns_add(struct columns_builder *builder, const struct frame *frame,
                        struct hash hash, struct error *err);

/* `packed` views the builder's memory until its next use. */
enum status columns_finish(struct columns_builder *builder, struct view *packed, struct error *err);

/* The values are stored, so add new ones at the end. Columns of the kinds that say "named" may
 * come several to a group; the others have an empty name. */
enum column_kind {
    COLUMN_NATOMS,
    COLUMN_ENERGY,
    COLUMN_FMAX,
    COLUMN_VOLUME,
    COLUMN_MASS,
    COLUMN_PBC,    /* bit 0 is the first cell vector */
    COLUMN_FORCES, /* of these three, only `present` counts */
    COLUMN_VELOCITIES,
    COLUMN_STRESS,
    COLUMN_ELEMENT, /* named by symbol: the count, in the frames that have the element */
    COLUMN_NUMBER,  /* these four are named by metadata key; frames may differ in a key's kind */
    COLUMN_BOOL,
    COLUMN_STRING,
    COLUMN_COMPOUND, /* a list or an object, but no null; see frame_metadata_numbers() */
    COLUMN_ARRAY,    /* these two are named: a further per-atom array; the value is its width */
    COLUMN_TEXT_ARRAY,
};

/* One group's columns. It and its columns view the packed bytes. */
struct columns {
    size_t frames;
    struct view entries;
    const char *structure_hashes;
    const char *hashes;
};

/* Reading trusts the contents, so `packed` must have passed its checksum. */
enum status columns_unpack(struct view packed, struct columns *columns, struct error *err);

/* A mask with a bit for each frame. */
static inline uint64_t columns_all(const struct columns *columns)
{
    return columns->frames < GROUP_MAX_FRAMES ? ((uint64_t)1 << columns->frames) - 1 : UINT64_MAX;
}

/* A group's columns, and where it stands. */
struct column_group {
    struct view trajectory;
    uint64_t first_frame;
    struct columns columns;
    const uint32_t *indexes; /* in a walk over a dataset, each frame's index there; or else NULL */
};

struct hash columns_hash(const struct columns *columns, size_t frame);

/* See frame_structure_hash(). */
uint64_t columns_structure_hash(const struct columns *columns, size_t frame);

struct column {
    enum column_kind kind;
    struct view name;
    uint64_t present; /* bit i is set if frame i has a value */
    size_t frames;
    unsigned packing;
    struct view data;
};

/* Walks the columns, by kind:
 *
 *     for (struct view rest = columns.entries; columns_next(&columns, &rest, &column);)
 */
bool columns_next(const struct columns *columns, struct view *rest, struct column *column);

/* A column that no frame of the group has is not stored, and is found with none present. */
struct column columns_find(const struct columns *columns, enum column_kind kind, struct view name);

static inline bool column_has(const struct column *column, size_t frame)
{
    return column->present >> frame & 1;
}

/* The value of a frame that has none is unspecified. The second fills one for each frame. */
double column_number(const struct column *column, size_t frame);
void column_numbers(const struct column *column, double values[GROUP_MAX_FRAMES]);
struct view column_string(const struct column *column, size_t frame);
