/* Encodes a job's spec for the worker, and decodes it there. */
#include "store/ingest/job_spec.h"

/* A server and a worker from different builds must not misread each other. */
static const char SIGNATURE[] = "slabd job " SLABD_VERSION;

static void put_text(struct bytes *out, const char *text)
{
    bytes_put_string(out, view_of(text ? text : ""));
}

void job_spec_encode(const struct job_spec *spec, struct bytes *out)
{
    const struct data_folders *folders = &spec->folders;
    put_text(out, SIGNATURE);
    bytes_put_varint(out, spec->job);
    put_text(out, spec->store);
    bytes_put_varint(out, folders->follow_symlinks);
    bytes_put_varint(out, folders->are_served);
    bytes_put_varint(out, folders->count);
    for (size_t i = 0; i < folders->count; i++) {
        put_text(out, folders->items[i].name);
        put_text(out, folders->items[i].path);
        put_text(out, folders->items[i].alias);
    }
    bytes_put_varint(out, folders->exclude_count);
    for (size_t i = 0; i < folders->exclude_count; i++)
        put_text(out, folders->excludes[i]);
    bytes_put_varint(out, spec->place_count);
    for (size_t i = 0; i < spec->place_count; i++) {
        bytes_put_varint(out, (uint64_t)(spec->places[i].folder - folders->items));
        put_text(out, spec->places[i].path);
        put_text(out, spec->places[i].relative);
    }
    bytes_put_varint(out, spec->is_scan);
    put_text(out, spec->upload);
    put_text(out, spec->upload_name);
    ingest_options_encode(&spec->options, out);
    bytes_put_varint(out, spec->inflation.most_bytes);
    bytes_put_varint(out, spec->inflation.most_ratio);
}

/* Reads a count, and makes room for that many items. */
static void *take_array(struct reader *in, struct arena *arena, size_t size, size_t *count)
{
    *count = reader_varint(in);
    if (*count > in->rest.size) {
        in->failed = true;
        *count = 0;
    }
    return arena_array(arena, *count, size);
}

static enum status decode_folders(struct reader *in, struct arena *arena,
                                  struct data_folders *folders, struct error *err)
{
    folders->follow_symlinks = reader_varint(in);
    folders->are_served = reader_varint(in);
    folders->items = take_array(in, arena, sizeof *folders->items, &folders->count);
    for (size_t i = 0; folders->items && i < folders->count; i++) {
        folders->items[i].name = reader_string(in).data;
        folders->items[i].path = reader_string(in).data;
        folders->items[i].alias = reader_string(in).data;
    }
    const char **excludes = take_array(in, arena, sizeof *excludes, &folders->exclude_count);
    for (size_t i = 0; excludes && i < folders->exclude_count; i++)
        excludes[i] = reader_string(in).data;
    folders->excludes = excludes;
    return folders->items && excludes ? STATUS_OK : error_no_memory(err);
}

enum status job_spec_decode(struct view encoded, struct arena *arena, struct job_spec *spec,
                            struct error *err)
{
    struct reader in = {.rest = encoded};
    if (!view_is(reader_string(&in), SIGNATURE))
        return error_set(err, STATUS_INTERNAL,
                         "the job was not written by slabd " SLABD_VERSION
                         "; slabd and slabd-ingest must have one version");
    spec->job = (uint32_t)reader_varint(&in);
    spec->store = spec->folders.store = reader_string(&in).data;
    TRY(decode_folders(&in, arena, &spec->folders, err));
    spec->places = take_array(&in, arena, sizeof *spec->places, &spec->place_count);
    if (!spec->places)
        return error_no_memory(err);
    for (size_t i = 0; i < spec->place_count && !in.failed; i++) {
        uint64_t folder = reader_varint(&in);
        in.failed |= folder >= spec->folders.count;
        spec->places[i].folder = in.failed ? NULL : &spec->folders.items[folder];
        spec->places[i].path = reader_string(&in).data;
        spec->places[i].relative = reader_string(&in).data;
    }
    spec->is_scan = reader_varint(&in);
    spec->upload = reader_string(&in).data;
    spec->upload_name = reader_string(&in).data;
    ingest_options_decode(&in, &spec->options);
    spec->inflation.most_bytes = reader_varint(&in);
    spec->inflation.most_ratio = (unsigned)reader_varint(&in);
    return reader_status(&in, "the job's file", err);
}
