/* ASE's .traj, as a row of the table of importers.
 *
 *     header    "- of Ulm", a tag of 16 bytes, and int64s: version, frames, offset of the table
 *     table     an int64 for each frame: the offset of its record
 *     record    an int64 length, and that much JSON
 *
 * In a record, a key that ends in '.' holds a further record, or says where an array lies. A writer
 * puts the count last, so bytes past those that it covers mean nothing. */
#include "base/file.h"
#include "store/frames/import/ase_atoms.h"

#include <inttypes.h>
#include <stdio.h>

#define refuse(err, ...) error_set(err, STATUS_BAD_FILE, __VA_ARGS__)

enum { TABLE_BATCH = 512, LOOK_BEHIND = IMPORT_BLOCK_BYTES / 8 };

struct ulm_header {
    char magic[8];
    char tag[16];
    uint64_t version;
    uint64_t frames;
    uint64_t table;
};

struct traj_reader {
    struct import *import;
    struct bytes window;
    uint64_t window_offset;
    bool ends_early; /* the last failure was a read past the end */
    struct ase_atoms atoms;
    struct ase_atoms first; /* what later frames may take from the first */
    struct arena first_arena;
};

static bool has_magic(struct view start)
{
    return view_starts_with(start, view_of("- of UlmASE-Trajectory")) ||
           view_starts_with(start, view_of("AFFormatASE-Trajectory"));
}

static enum status check_range(struct traj_reader *reader, uint64_t offset, uint64_t size,
                               struct error *err)
{
    uint64_t end = reader->import->size;
    reader->ends_early = offset > end || size > end - offset;
    return reader->ends_early ? refuse(err, "it lies past the end of the file") : STATUS_OK;
}

/* A frame's arrays lie just before its record, so the window starts a little before `offset`. */
static enum status view_at(struct traj_reader *reader, uint64_t offset, uint64_t size,
                           struct view *bytes, struct error *err)
{
    struct bytes *window = &reader->window;
    if (size > FRAME_MAX_BYTES)
        return refuse(err, "a part at byte %" PRIu64 " claims more than %d MiB", offset,
                      FRAME_MAX_BYTES >> 20);
    TRY(check_range(reader, offset, size, err));
    if (!window->data || offset < reader->window_offset ||
        offset + size > reader->window_offset + window->size) {
        uint64_t start = offset < LOOK_BEHIND ? 0 : offset - LOOK_BEHIND;
        uint64_t wanted = size + IMPORT_BLOCK_BYTES, left = reader->import->size - start;
        window->size = 0;
        if (!bytes_reserve(window, wanted))
            return error_no_memory(err);
        window->size = wanted < left ? wanted : left;
        reader->window_offset = start;
        TRY(file_read(reader->import->fd, start, window->data, window->size, err));
    }
    *bytes = (struct view){window->data + (offset - reader->window_offset), size};
    return STATUS_OK;
}

static enum status load_array(struct traj_reader *reader, struct raw_json list, struct arena *arena,
                              struct ase_array *array, struct error *err)
{
    struct view last, bytes;
    uint64_t offset;
    TRY(ase_array_describe(list.text, array, &last, err));
    last.size--; /* the closing bracket */
    if (!array->kind || !view_to_u64(view_trim(last), &offset))
        return refuse(err, "an array has an unknown dtype or no offset: %.*s",
                      VIEW_ARGS(list.text));
    TRY(view_at(reader, offset, array->count * array->item_bytes, &bytes, err));
    array->bytes = arena_copy(arena, bytes);
    return array->bytes ? STATUS_OK : error_no_memory(err);
}

/* NULL for a key that only describes the file. */
static const char *field_name(const char *key, bool is_calculator)
{
    static const struct {
        bool is_calculator;
        const char *key;
        const char *name;
    } NAMES[] = {
        {false, "version", NULL},
        {false, "ase_version", NULL},
        {false, "_little_endian", NULL},
        {true, "_little_endian", NULL},
        {false, "magmoms", "initial_magmoms"},
        {false, "charges", "initial_charges"},
        {true, "name", "calculator"},
        {true, "parameters", "calculator_parameters"},
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (NAMES[i].is_calculator == is_calculator && !strcmp(NAMES[i].key, key))
            return NAMES[i].name;
    return key;
}

static enum status add_fields(struct traj_reader *reader, struct raw_json record,
                              bool is_calculator, struct arena *arena, struct error *err)
{
    struct raw_json key, json, list;
    bool is_big_endian = false;
    for (struct view rest = record.text; raw_json_next_member(&rest, &key, &json);) {
        struct ase_value value = {json};
        struct view text;
        char *name = raw_json_string(key, arena, &text) ? arena_copy(arena, text) : NULL;
        if (!name)
            return error_no_memory(err);
        is_big_endian |= view_is(text, "_little_endian") && view_is(json.text, "false");
        if (view_is(text, "calculator.") && !is_calculator) {
            TRY(add_fields(reader, json, true, arena, err));
            continue;
        }
        if (text.size && name[text.size - 1] == '.') {
            name[text.size - 1] = '\0';
            if (ase_json_member(json, "ndarray", &list))
                TRY(load_array(reader, list, arena, &value.array, err));
        }
        const char *field = field_name(name, is_calculator);
        if (field)
            TRY(ase_atoms_add(&reader->atoms, view_of(field), value, err));
    }
    for (size_t i = 0; is_big_endian && i < reader->atoms.count; i++)
        reader->atoms.fields[i].value.array.is_big_endian = true;
    return STATUS_OK;
}

/* A frame without its own atomic numbers has these from the first frame, not from the last. */
static enum status inherit(struct traj_reader *reader, struct error *err)
{
    for (size_t i = 0; i < reader->atoms.count; i++)
        if (view_is(reader->atoms.fields[i].name, "numbers"))
            return STATUS_OK;
    for (size_t i = 0; i < reader->first.count; i++) {
        const struct ase_field *field = &reader->first.fields[i];
        if (view_is(field->name, "numbers") || view_is(field->name, "pbc") ||
            view_is(field->name, "masses") || view_is(field->name, "constraints"))
            TRY(ase_atoms_add(&reader->atoms, field->name, field->value, err));
    }
    return STATUS_OK;
}

static enum status read_frame(struct traj_reader *reader, uint64_t offset, struct error *err)
{
    struct import *import = reader->import;
    struct arena *arena = import->frames ? &import->arena : &reader->first_arena;
    struct raw_json record;
    struct view bytes;
    uint64_t size;
    TRY(view_at(reader, offset, sizeof size, &bytes, err));
    memcpy(&size, bytes.data, sizeof size);
    TRY(view_at(reader, offset + sizeof size, size, &bytes, err));
    TRY(ase_json_parse(arena, bytes, &record, err));
    reader->atoms.count = 0;
    TRY(add_fields(reader, record, false, arena, err));
    if (!import->frames)
        reader->first = reader->atoms;
    TRY(inherit(reader, err));
    return ase_atoms_emit(&reader->atoms, import, err);
}

static enum status read_frames(struct traj_reader *reader, const struct ulm_header *header,
                               struct error *err)
{
    struct import *import = reader->import;
    uint64_t offsets[TABLE_BATCH];
    char place[96];
    for (uint64_t frame = 0; frame < header->frames; frame++) {
        uint64_t entry = header->table + frame * sizeof *offsets;
        if (check_range(reader, entry, sizeof *offsets, err) != STATUS_OK)
            return import_cut(import, 0, "its table of frames, or before that", err);
        uint64_t left = import->size - entry;
        if (frame % TABLE_BATCH == 0)
            TRY(file_read(import->fd, entry, offsets, left < sizeof offsets ? left : sizeof offsets,
                          err));
        if (read_frame(reader, offsets[frame % TABLE_BATCH], err) == STATUS_OK)
            continue;
        snprintf(place, sizeof place, "frame %" PRIu64 ", at byte %" PRIu64, frame,
                 offsets[frame % TABLE_BATCH]);
        return reader->ends_early ? import_cut(import, 0, place, err)
                                  : error_context(err, "%s", place);
    }
    return STATUS_OK;
}

static enum status read_traj(struct import *import, struct error *err)
{
    struct ulm_header header;
    if (import->size < sizeof header)
        return import_cut(import, 0, "its header", err);
    TRY(file_read(import->fd, 0, &header, sizeof header, err));
    struct traj_reader reader = {import};
    enum status status = read_frames(&reader, &header, err);
    bytes_close(&reader.window);
    arena_close(&reader.first_arena);
    return status;
}

const struct importer IMPORTER_ASE_TRAJ = {
    .name = "ase-traj",
    .patterns = {"*.traj"},
    .has_magic = has_magic,
    .needs_seeking = true,
    .takes_unit_options = true,
    .read = read_traj,
};
