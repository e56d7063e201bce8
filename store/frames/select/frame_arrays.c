/* Lays out a batch of frames as a safetensors file, and writes it: whole on several threads, or
 * a piece at a time. */
#include "store/frames/select/frame_arrays.h"

#include "base/parallel.h"
#include "store/frames/select/array_categories.h"
#include "store/tensors/formats/safetensors.h"

#include <assert.h>
#include <stdatomic.h>

/* Threads take frames a run at a time. One that helps leaves large frames to the caller, since
 * nothing accounts for its memory. */
enum { RUN_FRAMES = 2, FRAMES_PER_THREAD = 24, HELPER_BYTES = 1 << 20 };

struct batch_frame {
    uint64_t atoms_before;
    int32_t trajectory;
    bool is_written;
};

/* What one thread decodes with. */
struct thread_decoder {
    struct frame_reader *reader;
    struct arena scratch;
    struct frame frame;
};

struct frame_arrays {
    struct thread_decoder decoder;
    const struct frame_place *places;
    size_t count;
    struct batch_frame *slots; /* one more than the frames */
    struct array_field *fields;
    size_t field_count;
    uint64_t *starts; /* of each field in the file, and then the file's size */
    struct bytes head;
    size_t next_field, next_frame, next_atom; /* of a file that is read in pieces */
};

static void close_arrays(void *state)
{
    struct frame_arrays *arrays = state;
    bytes_close(&arrays->head);
    arena_close(&arrays->decoder.scratch);
}

/* Numbers the batch's trajectories as they first appear, and lists their names and versions. */
struct trajectory_numbering {
    struct numbered {
        uint32_t id;
        int32_t number;
    } * table;
    size_t capacity;
    int32_t count;
    struct bytes name_text, version_text;
    struct bulk_json names, versions;
    bool has_versions;
};

static enum status number_trajectory(struct trajectory_numbering *numbering,
                                     struct frame_reader *reader, uint32_t id, int32_t *number,
                                     struct error *err)
{
    size_t at = (uint64_t)(id * 0x9E3779B1U) * numbering->capacity >> 32;
    while (numbering->table[at].id && numbering->table[at].id != id)
        at = (at + 1) % numbering->capacity;
    if (!numbering->table[at].id) {
        const struct trajectory *trajectory;
        char version[HASH_HEX_SIZE];
        TRY(frame_reader_trajectory(reader, id, &trajectory, err));
        numbering->table[at] = (struct numbered){id, numbering->count++};
        bulk_json_view(&numbering->names, NULL, trajectory->name);
        if (numbering->has_versions) {
            hash_to_hex(trajectory->version, version);
            bulk_json_string(&numbering->versions, NULL, version);
        }
    }
    *number = numbering->table[at].number;
    return STATUS_OK;
}

/* Reads each frame's columns, for its size, its trajectory and which arrays it has. */
static enum status survey_frames(struct frame_arrays *arrays,
                                 const struct array_field_choice *choice,
                                 struct trajectory_numbering *numbering,
                                 struct array_field_survey *survey, struct error *err)
{
    struct frame_reader *reader = arrays->decoder.reader;
    struct arena *scratch = &arrays->decoder.scratch;
    numbering->capacity = 2 * arrays->count + 1;
    numbering->table = arena_array(scratch, numbering->capacity, sizeof *numbering->table);
    survey->uses = arena_array(scratch, choice->count + 1, sizeof *survey->uses);
    if (!numbering->table || !survey->uses)
        return error_no_memory(err);
    for (size_t i = 0; i < choice->count; i++)
        numbering->has_versions |= choice->names[i].kind == KEY_TRAJECTORY;
    bulk_json_array(&numbering->names, NULL);
    bulk_json_array(&numbering->versions, NULL);
    for (size_t i = 0; i < arrays->count; i++) {
        const struct column_group *group;
        struct column column;
        struct batch_frame *slot = &arrays->slots[i];
        TRY(frame_reader_columns(reader, arrays->places[i], &group, err));
        size_t at = arrays->places[i].frame - group->first_frame;
        for (struct view rest = group->columns.entries;
             columns_next(&group->columns, &rest, &column) && column.kind < COLUMN_ELEMENT;) {
            survey->present |= (unsigned)column_has(&column, at) << column.kind;
            if (column.kind == COLUMN_NATOMS)
                slot[1].atoms_before = slot->atoms_before + (uint64_t)column_number(&column, at);
        }
        array_fields_survey(survey, choice, &group->columns, at);
        TRY(number_trajectory(numbering, reader, arrays->places[i].id, &slot->trajectory, err));
    }
    bulk_json_array_end(&numbering->names);
    bulk_json_array_end(&numbering->versions);
    TRY(bytes_status(&numbering->name_text, err));
    return bytes_status(&numbering->version_text, err);
}

static struct tensor tensor_of(const struct frame_arrays *arrays, const struct array_field *field,
                               uint64_t dims[3])
{
    uint64_t rows = field->per_atom ? arrays->slots[arrays->count].atoms_before : arrays->count;
    dims[0] = array_field_lead_bytes(field) ? rows + 1 : rows;
    memcpy(dims + 1, field->dims, sizeof field->dims);
    size_t rank = 1;
    while (rank < 3 && dims[rank])
        rank++;
    return (struct tensor){
        field->name, field->dtype, {rank, dims}, .bytes = dims[0] * array_field_row_bytes(field)};
}

/* A shape does not tell a per-atom column from a key if a batch has as many atoms as frames. */
static enum status name_atom_columns(const struct frame_arrays *arrays, struct bulk_json *metadata,
                                     struct error *err)
{
    struct bytes names = {0};
    struct bulk_json list = {.out = &names};
    size_t count = 0;
    bulk_json_array(&list, NULL);
    for (size_t i = 0; i < arrays->field_count; i++)
        if (arrays->fields[i].kind == FIELD_ATOM_ARRAY) {
            bulk_json_view(&list, NULL, arrays->fields[i].name);
            count++;
        }
    bulk_json_array_end(&list);
    enum status status = bytes_status(&names, err);
    if (status == STATUS_OK && count)
        bulk_json_view(metadata, "atom_columns", bytes_view(&names));
    bytes_close(&names);
    return status;
}

static enum status write_metadata(struct frame_arrays *arrays,
                                  const struct trajectory_numbering *numbering, struct arena *arena,
                                  struct bytes *out, struct error *err)
{
    struct bulk_json json = {.out = out};
    bulk_json_object(&json, NULL);
    bulk_json_view(&json, "trajectories", bytes_view(&numbering->name_text));
    if (numbering->has_versions)
        bulk_json_view(&json, "trajectory_versions", bytes_view(&numbering->version_text));
    TRY(name_atom_columns(arrays, &json, err));
    for (size_t i = 0; i < arrays->field_count; i++)
        if (arrays->fields[i].kind == FIELD_CATEGORY)
            TRY(array_categories_plan(&arrays->fields[i], arrays->decoder.reader, arrays->places,
                                      arrays->count, arena, &json, err));
    bulk_json_object_end(&json);
    return bytes_status(out, err);
}

static enum status lay_out(struct frame_arrays *arrays,
                           const struct trajectory_numbering *numbering, struct arena *arena,
                           struct error *err)
{
    size_t count = arrays->field_count;
    struct tensor *tensors = arena_alloc(&arrays->decoder.scratch, count * sizeof *tensors);
    uint64_t(*dims)[3] = arena_alloc(&arrays->decoder.scratch, count * sizeof *dims);
    arrays->starts = arena_alloc(arena, (count + 1) * sizeof *arrays->starts);
    if (!tensors || !dims || !arrays->starts)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        tensors[i] = tensor_of(arrays, &arrays->fields[i], dims[i]);

    struct bytes metadata = {0};
    enum status status = write_metadata(arrays, numbering, arena, &metadata, err);
    if (status == STATUS_OK)
        safetensors_write(&arrays->head, tensors, count, bytes_view(&metadata));
    bytes_close(&metadata);
    TRY(status);

    arrays->starts[0] = arrays->head.size;
    for (size_t i = 0; i < count; i++)
        arrays->starts[i + 1] = arrays->starts[i] + tensors[i].bytes;
    return bytes_status(&arrays->head, err);
}

enum status frame_arrays_plan(struct frame_reader *reader, const struct frame_place *places,
                              size_t count, const struct array_field_choice *choice,
                              struct key_catalog *key_catalog, struct arena *arena,
                              struct frame_arrays **arrays, struct error *err)
{
    struct frame_arrays *plan = *arrays = arena_alloc(arena, sizeof *plan);
    struct batch_frame *slots = arena_array(arena, count + 1, sizeof *slots);
    if (!plan || !slots)
        return error_no_memory(err);
    *plan = (struct frame_arrays){{reader}, places, count, slots};
    TRY(arena_defer(arena, close_arrays, plan, err));
    struct trajectory_numbering numbering = {.names.out = &numbering.name_text,
                                             .versions.out = &numbering.version_text};
    struct array_field_survey survey = {0};
    enum status status = survey_frames(plan, choice, &numbering, &survey, err);
    if (status == STATUS_OK)
        status = array_fields_resolve(choice, &survey, key_catalog, reader->catalog, arena,
                                      &plan->fields, &plan->field_count, err);
    if (status == STATUS_OK)
        status = lay_out(plan, &numbering, arena, err);
    bytes_close(&numbering.name_text);
    bytes_close(&numbering.version_text);
    return status;
}

uint64_t frame_arrays_size(const struct frame_arrays *arrays)
{
    return arrays->starts[arrays->field_count];
}

static struct array_field_source source_of(const struct frame_arrays *arrays, size_t frame)
{
    const struct batch_frame *slot = &arrays->slots[frame];
    return (struct array_field_source){.index = arrays->places[frame].frame,
                                       .natoms = slot[1].atoms_before - slot->atoms_before,
                                       .atoms_before = slot->atoms_before,
                                       .trajectory = slot->trajectory,
                                       .position = frame};
}

static enum status decode(struct thread_decoder *decoder, const struct trajectory *trajectory,
                          struct array_field_source *source, struct error *err)
{
    arena_reset(&decoder->scratch);
    TRY(frame_reader_arrays(decoder->reader, trajectory, source->index, &decoder->scratch,
                            &decoder->frame, err));
    source->frame = &decoder->frame;
    if (decoder->frame.natoms == source->natoms)
        return STATUS_OK;
    return frame_blame(trajectory, source->index,
                       error_set(err, STATUS_DAMAGED,
                                 "the catalog has another number of atoms; ingest the file again"),
                       err);
}

/* Fetches what the field needs and `source` still lacks. */
static enum status write_rows(struct thread_decoder *decoder, const struct array_field *field,
                              struct frame_place place, struct array_field_source *source,
                              char *out, struct error *err)
{
    const struct trajectory *trajectory;
    if (field->kind < FIELD_KEY)
        return array_field_write(field, source, out, err);
    TRY(frame_reader_trajectory(decoder->reader, place.id, &trajectory, err));
    if (field->kind == FIELD_KEY && !source->group)
        TRY(frame_reader_columns(decoder->reader, place, &source->group, err));
    if (field->kind > FIELD_KEY && !source->frame)
        TRY(decode(decoder, trajectory, source, err));
    return frame_blame(trajectory, source->index, array_field_write(field, source, out, err), err);
}

/* A file that several threads write. */
struct shared_output {
    const struct frame_arrays *arrays;
    char *out;
    uint64_t snapshot;
    atomic_size_t next; /* the first frame that no thread has taken */
};

static enum status write_frame(const struct shared_output *shared, struct thread_decoder *decoder,
                               size_t frame, struct error *err)
{
    const struct frame_arrays *arrays = shared->arrays;
    struct array_field_source source = source_of(arrays, frame);
    for (size_t i = 0; i < arrays->field_count; i++) {
        const struct array_field *field = &arrays->fields[i];
        uint64_t row = field->per_atom ? source.atoms_before : frame;
        uint64_t at =
            arrays->starts[i] + array_field_lead_bytes(field) + row * array_field_row_bytes(field);
        TRY(write_rows(decoder, field, arrays->places[frame], &source, shared->out + at, err));
    }
    arrays->slots[frame].is_written = true;
    return STATUS_OK;
}

static enum status write_runs(struct shared_output *shared, struct thread_decoder *decoder,
                              struct error *err)
{
    size_t count = shared->arrays->count;
    for (size_t first; (first = atomic_fetch_add(&shared->next, RUN_FRAMES)) < count;)
        for (size_t frame = first; frame < first + RUN_FRAMES && frame < count; frame++)
            TRY(write_frame(shared, decoder, frame, err));
    return STATUS_OK;
}

static enum status refuse_large(void *unused, size_t bytes, struct error *err)
{
    (void)unused;
    return bytes <= HELPER_BYTES ? STATUS_OK : error_set(err, STATUS_BUSY, "the frame is large");
}

/* Threads cannot share a snapshot, so this takes its own, and works only if that is the same. At a
 * failure it just leaves: the caller writes whatever has not been written. */
static void *help(void *state)
{
    struct shared_output *shared = state;
    const struct store *store = shared->arrays->decoder.reader->store;
    struct txn catalog;
    struct error ignored;
    struct frame_reader reader = {store, &catalog, refuse_large};
    struct thread_decoder decoder = {&reader};
    if (txn_read(store->catalog, &catalog, &ignored) == STATUS_OK &&
        txn_number(&catalog) == shared->snapshot)
        write_runs(shared, &decoder, &ignored);
    arena_close(&decoder.scratch);
    frame_reader_close(&reader);
    txn_close(&catalog);
    return NULL;
}

enum status frame_arrays_write(struct frame_arrays *arrays, char *out, struct error *err)
{
    assert((uintptr_t)out % _Alignof(double) == 0);
    struct shared_output shared = {arrays, out, txn_number(arrays->decoder.reader->catalog)};
    struct parallel helpers;
    size_t threads = arrays->count / FRAMES_PER_THREAD;
    parallel_start(&helpers, threads ? threads - 1 : 0, help, &shared);
    memcpy(out, arrays->head.data, arrays->head.size);
    for (size_t i = 0; i < arrays->field_count; i++)
        memset(out + arrays->starts[i], 0, array_field_lead_bytes(&arrays->fields[i]));
    enum status status = write_runs(&shared, &arrays->decoder, err);
    shared.next = arrays->count;
    parallel_join(&helpers);
    for (size_t frame = 0; status == STATUS_OK && frame < arrays->count; frame++)
        if (!arrays->slots[frame].is_written)
            status = write_frame(&shared, &arrays->decoder, frame, err);
    return status;
}

/* A wide array goes a few rows at a time: the NaNs of a frame that lacks it may dwarf the frame. */
static enum status next_rows(struct frame_arrays *arrays, const struct array_field *field,
                             struct bytes *out, struct error *err)
{
    enum { PIECE_BYTES = 64 * 1024 };
    size_t frame = arrays->next_frame - 1, row_bytes = array_field_row_bytes(field);
    struct array_field_source source = source_of(arrays, frame);
    if (field->kind == FIELD_ATOM_ARRAY) {
        const struct trajectory *trajectory;
        TRY(frame_reader_trajectory(arrays->decoder.reader, arrays->places[frame].id, &trajectory,
                                    err));
        if (!arrays->next_atom)
            TRY(decode(&arrays->decoder, trajectory, &source, err));
        size_t left = source.natoms - arrays->next_atom, most = PIECE_BYTES / row_bytes + 1;
        source.frame = &arrays->decoder.frame;
        source.first_atom = arrays->next_atom;
        source.natoms = left < most ? left : most;
        arrays->next_atom = left > most ? arrays->next_atom + most : 0;
    }
    size_t size = (field->per_atom ? source.natoms : 1) * row_bytes;
    char *room = bytes_reserve(out, size);
    if (!room)
        return error_no_memory(err);
    TRY(write_rows(&arrays->decoder, field, arrays->places[frame], &source, room, err));
    out->size += size;
    return STATUS_OK;
}

enum status frame_arrays_next(struct frame_arrays *arrays, struct bytes *out, bool *ended,
                              struct error *err)
{
    assert(!out->size && arrays->next_field < arrays->field_count);
    const struct array_field *field = &arrays->fields[arrays->next_field];
    /* Before each array's frames comes a piece with its lead, and the first has the header too. */
    if (!arrays->next_frame) {
        if (!arrays->next_field)
            bytes_put_view(out, bytes_view(&arrays->head));
        bytes_put(out, &(int64_t){0}, array_field_lead_bytes(field));
    } else {
        TRY(next_rows(arrays, field, out, err));
    }
    if (!arrays->next_atom && arrays->next_frame++ == arrays->count) {
        arrays->next_frame = 0;
        *ended = ++arrays->next_field == arrays->field_count;
    }
    return bytes_status(out, err);
}
