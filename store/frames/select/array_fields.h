/* The arrays that a batch of frames can hold, and one frame's bytes of each. */
#pragma once

#include "store/frames/catalog/frame_reader.h"
#include "store/frames/select/key_catalog.h"
#include "store/tensors/dtype.h"

/* One frame of a batch. */
struct array_field_source {
    const struct frame *frame;        /* set if the field needs it */
    const struct column_group *group; /* likewise */
    uint64_t index;                   /* in its trajectory */
    uint64_t natoms;
    uint64_t atoms_before;
    uint64_t first_atom; /* of the `natoms` to write; only a FIELD_ATOM_ARRAY may be split so */
    int32_t trajectory;  /* among the batch's */
    size_t position;     /* in the batch */
};

enum array_field_kind {
    FIELD_PTR,
    FIELD_FRAME,
    FIELD_TRAJECTORY,
    FIELD_NATOMS,
    FIELD_CATEGORY, /* a key's text, as its place among the batch's */
    FIELD_KEY,      /* needs the frame's columns */
    FIELD_ENERGY,   /* this and the rest need the frame decoded */
    FIELD_CELL,
    FIELD_STRESS,
    FIELD_PBC,
    FIELD_POSITIONS,
    FIELD_FORCES,
    FIELD_VELOCITIES,
    FIELD_NUMBERS,
    FIELD_FIXED,
    FIELD_ATOM_IDS,
    FIELD_ATOM_ARRAY,
    FIELD_LIST, /* of numbers, in the metadata */
};

struct array_field {
    struct view name;
    const struct dtype *dtype;
    bool per_atom;    /* its rows are atoms, and otherwise frames */
    uint64_t dims[2]; /* of a row; 0 is no axis */
    enum array_field_kind kind;
    struct frame_key key;
    const int32_t *categories; /* of each frame, for a FIELD_CATEGORY; the batch's plan sets it */
};

/* `ptr` has this many bytes of zeros before its first frame's, and the others have none. */
size_t array_field_lead_bytes(const struct array_field *field);
size_t array_field_row_bytes(const struct array_field *field);

/* Writes one frame's rows to `out`, which is aligned for the dtype. STATUS_CONFLICT if its values
 * have another width than the field. */
enum status array_field_write(const struct array_field *field,
                              const struct array_field_source *source, void *out,
                              struct error *err);

/* Which arrays a request wants. */
struct array_field_choice {
    const struct frame_key *names;
    size_t count; /* with 0, those that the frames have */
    bool narrow;  /* vectors, cells and stresses are F32 */
};

/* STATUS_BAD_REQUEST for anything but a name of F64 or F32. */
enum status array_field_parse_dtype(const char *text, bool *narrow, struct error *err);

/* The fields, wider dtypes first, in `arena`. Bit k of `present` is set if a frame of the batch
 * has the unnamed column of kind k. A name that no stored frame has is STATUS_BAD_REQUEST. */
enum status array_fields_resolve(const struct array_field_choice *choice, unsigned present,
                                 struct key_catalog *key_catalog, struct txn *catalog,
                                 struct arena *arena, struct array_field **fields, size_t *count,
                                 struct error *err);
