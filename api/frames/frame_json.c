/* Writes one frame as JSON, and streams it if its arrays are large. */
#include "api/frames/frame_json.h"

#include "api/frames/pieces.h"
#include "server/reply.h"
#include "store/frames/frame_properties.h"
#include "store/json/bulk_json.h"

enum { VALUES_PER_STEP = 1 << 10, MOST_VALUES_UNSTREAMED = 1 << 14 };

typedef void write_value_fn(struct bulk_json *json, const void *values, size_t index);

static void write_real(struct bulk_json *json, const void *values, size_t index)
{
    bulk_json_double(json, NULL, ((const double *)values)[index]);
}

static void write_integer(struct bulk_json *json, const void *values, size_t index)
{
    bulk_json_i64(json, NULL, ((const int64_t *)values)[index]);
}

static void write_logical(struct bulk_json *json, const void *values, size_t index)
{
    bulk_json_bool(json, NULL, ((const bool *)values)[index]);
}

static void write_string(struct bulk_json *json, const void *values, size_t index)
{
    bulk_json_view(json, NULL, ((const struct view *)values)[index]);
}

static void write_number(struct bulk_json *json, const void *values, size_t index)
{
    bulk_json_i64(json, NULL, ((const int32_t *)values)[index]);
}

static void write_id(struct bulk_json *json, const void *values, size_t index)
{
    bulk_json_u64(json, NULL, ((const uint64_t *)values)[index]);
}

static void write_axis(struct bulk_json *json, const void *masks, size_t index)
{
    bulk_json_bool(json, NULL, ((const uint8_t *)masks)[index / 3] >> index % 3 & 1);
}

static write_value_fn *const WRITERS[] = {
    [ARRAY_REAL] = write_real,
    [ARRAY_INTEGER] = write_integer,
    [ARRAY_LOGICAL] = write_logical,
    [ARRAY_STRING] = write_string,
};

/* A member whose value is a list of rows. A row of width 1 has no brackets. */
struct frame_member {
    struct view name;
    size_t width;
    const void *values;
    write_value_fn *write;
};

static void write_row(struct bulk_json *json, const struct frame_member *table, size_t row)
{
    if (table->width != 1)
        bulk_json_array(json, NULL);
    for (size_t i = 0; i < table->width; i++)
        table->write(json, table->values, row * table->width + i);
    if (table->width != 1)
        bulk_json_array_end(json);
}

static void write_three_rows(struct bulk_json *json, const char *key, struct frame_member table)
{
    bulk_json_array(json, key);
    for (size_t row = 0; row < 3; row++)
        write_row(json, &table, row);
    bulk_json_array_end(json);
}

static void write_optional(struct bulk_json *json, const char *key, bool present, double value)
{
    if (present)
        bulk_json_double(json, key, value);
    else
        bulk_json_null(json, key);
}

/* Opens the object, and writes all that is not given atom by atom. */
static void write_start(struct bulk_json *json, const struct frame_address *address,
                        const char *url, const struct frame *frame)
{
    char hash[HASH_HEX_SIZE], formula[FORMULA_SIZE];
    struct composition composition = {0};
    double fmax;
    bool has_fmax = frame_fmax(frame, &fmax);
    hash_to_hex(address->hash, hash);
    composition_add_frame(&composition, frame);
    bulk_json_object(json, NULL);
    bulk_json_view(json, "trajectory", address->trajectory.name);
    bulk_json_u64(json, "frame", address->index);
    bulk_json_string(json, "hash", hash);
    bulk_json_u64(json, "natoms", frame->natoms);
    bulk_json_string(json, "formula", composition_formula(&composition, formula));
    write_optional(json, "energy", frame->has_energy, frame->energy);
    write_optional(json, "fmax", has_fmax, fmax);
    bulk_json_string(json, "url", url);
    bulk_json_raw(json, "metadata", frame->metadata.text);
    write_three_rows(json, "cell", (struct frame_member){.width = 3, frame->cell, write_real});
    write_three_rows(json, "pbc", (struct frame_member){.width = 1, frame->pbc, write_logical});
    if (frame->has_stress)
        write_three_rows(json, "stress",
                         (struct frame_member){.width = 3, frame->stress, write_real});
}

/* Writes the per-atom arrays a step at a time, so that the whole text is never held. */
struct frame_json_encoder {
    struct bulk_json json;
    size_t natoms;
    size_t values; /* in all tables */
    struct frame_member *table, *tables_end;
    size_t row;
    bool ended;
    struct bytes start; /* of a stream, until its first piece */
};

static void add_table(struct frame_json_encoder *encoder, struct frame_member table)
{
    *encoder->tables_end++ = table;
    encoder->values += table.width * encoder->natoms;
}

/* A file may name an array after one of the frame's own members, which it must not hide. */
static const char *member_name(struct view name, struct arena *arena)
{
    static const char *const RESERVED[] = {
        "trajectory", "frame",    "hash",     "natoms", "formula",    "energy",  "fmax",
        "url",        "metadata", "cell",     "pbc",    "stress",     "symbols", "numbers",
        "positions",  "fixed",    "atom_ids", "forces", "velocities",
    };
    for (size_t i = 0; i < COUNT_OF(RESERVED); i++)
        if (view_is(name, RESERVED[i]))
            return arena_printf(arena, "arrays.%s", RESERVED[i]);
    return arena_copy(arena, name);
}

static enum status list_tables(struct frame_json_encoder *encoder, const struct frame *frame,
                               struct arena *arena, struct error *err)
{
    const struct frame_member always[] = {
        {view_of("symbols"), 1, frame->symbols, write_string},
        {view_of("numbers"), 1, frame->numbers, write_number},
        {view_of("positions"), 3, frame->positions, write_real},
        {view_of("fixed"), 3, frame->fixed, write_axis},
        {view_of("atom_ids"), 1, frame->atom_ids, write_id},
    };
    const struct frame_member optional[] = {
        {view_of("forces"), 3, frame->forces, write_real},
        {view_of("velocities"), 3, frame->velocities, write_real},
    };
    size_t most = COUNT_OF(always) + COUNT_OF(optional) + frame->array_count;
    encoder->table = encoder->tables_end = arena_array(arena, most, sizeof(struct frame_member));
    if (!encoder->table)
        return error_no_memory(err);
    for (size_t i = 0; i < COUNT_OF(always); i++)
        add_table(encoder, always[i]);
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (optional[i].values)
            add_table(encoder, optional[i]);
    for (size_t i = 0; i < frame->array_count; i++) {
        const struct atom_array *array = &frame->arrays[i];
        const char *name = member_name(array->name, arena);
        if (!name)
            return error_no_memory(err);
        add_table(encoder, (struct frame_member){view_of(name), array->width, array->values,
                                                 WRITERS[array->type]});
    }
    return STATUS_OK;
}

static void write_step(struct frame_json_encoder *encoder)
{
    struct bulk_json *json = &encoder->json;
    const struct frame_member *table = encoder->table;
    if (table == encoder->tables_end) {
        bulk_json_object_end(json);
        encoder->ended = true;
        return;
    }
    if (!encoder->row) {
        bulk_json_key(json, table->name);
        bulk_json_array(json, NULL);
    }
    for (size_t n = 0; n < VALUES_PER_STEP && encoder->row < encoder->natoms; n += table->width)
        write_row(json, table, encoder->row++);
    if (encoder->row == encoder->natoms) {
        bulk_json_array_end(json);
        encoder->table++;
        encoder->row = 0;
    }
}

static enum status next_piece(void *state, struct bytes *out, bool *ended, struct error *err)
{
    struct frame_json_encoder *encoder = state;
    TRY(bytes_status(&encoder->start, err));
    bytes_put_view(out, bytes_view(&encoder->start));
    bytes_clear(&encoder->start);
    encoder->json.out = out;
    write_step(encoder);
    *ended = encoder->ended;
    return STATUS_OK;
}

static void close_encoder(void *encoder)
{
    bytes_close(&((struct frame_json_encoder *)encoder)->start);
}

enum status reply_frame_json(struct request *req, const struct frame_address *address,
                             const char *url, const struct frame *frame, struct error *err)
{
    struct arena *arena = request_arena(req);
    struct frame_json_encoder *encoder = arena_array(arena, 1, sizeof *encoder);
    if (!encoder)
        return error_no_memory(err);
    encoder->natoms = frame->natoms;
    TRY(arena_defer(arena, close_encoder, encoder, err));
    TRY(list_tables(encoder, frame, arena, err));
    bool streamed = encoder->values > MOST_VALUES_UNSTREAMED;
    encoder->json.out = streamed ? &encoder->start : reply_body(req);
    write_start(&encoder->json, address, url, frame);
    if (streamed) {
        struct stream stream = {"application/json", STREAM_SIZE_UNKNOWN};
        TRY(pieces_open(req, next_piece, encoder, &stream, err));
        return reply_stream(req, &stream, err);
    }
    while (!encoder->ended)
        write_step(encoder);
    return reply_send(req, 200, "application/json", err);
}
