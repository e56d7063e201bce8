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

/* What the frames of a batch have under one of the names that were asked for. */
struct array_name_use {
    unsigned forms;  /* those that some frame has it in: a value, a list or a per-atom array */
    unsigned lacked; /* those that some frame does not have it in, though it has it in another */
    uint64_t list_width; /* in the first frame that has it as a list of numbers */
    uint64_t array_width;
};

/* What the frames of a batch have. */
struct array_field_survey {
    unsigned present;            /* bit k is set if a frame has the unnamed column of kind k */
    struct array_name_use *uses; /* one for each name, zeroed at first */
};

/* Adds one frame's use of the names. */
void array_fields_survey(struct array_field_survey *survey, const struct array_field_choice *choice,
                         const struct columns *columns, size_t frame);

/* The fields, wider dtypes first, in `arena`. A name that no stored frame has is
 * STATUS_BAD_REQUEST, and one that the batch's frames have in different forms STATUS_CONFLICT. */
enum status array_fields_resolve(const struct array_field_choice *choice,
                                 const struct array_field_survey *survey,
                                 struct key_catalog *key_catalog, struct txn *catalog,
                                 struct arena *arena, struct array_field **fields, size_t *count,
                                 struct error *err);
