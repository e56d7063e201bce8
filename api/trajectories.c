#include "api/trajectories.h"

#include "api/context.h"
#include "api/page.h"
#include "api/query.h"
#include "api/urls.h"
#include "server/reply.h"
#include "store/frames/text_reader.h"
#include "store/reserve.h"
#include "store/warnings.h"

static const struct reply_format TEXT_FORMATS[] = {
    [FORMAT_CON] = {"con", MEDIA_TYPE_CON},
    [FORMAT_XYZ] = {"extxyz", MEDIA_TYPE_XYZ},
};

enum status api_find_trajectory(struct request *req, struct txn *catalog,
                                struct trajectory *trajectory, struct error *err)
{
    TRY(trajectory_find(catalog, request_capture(req, "trajectory"), trajectory, err));
    return api_check_version(req, trajectory->version, err);
}

static void close_frame_reader(void *reader)
{
    frame_reader_close(reader);
}

static enum status reserve_for_frame(void *req, size_t bytes, struct error *err)
{
    return request_reserve(req, bytes, err);
}

enum status api_frame_reader(struct request *req, struct frame_reader **reader, struct error *err)
{
    struct txn *catalog;
    TRY(api_snapshot(req, &catalog, err));
    *reader = arena_alloc(request_arena(req), sizeof **reader);
    if (!*reader)
        return error_no_memory(err);
    **reader = (struct frame_reader){.store = api_of(req)->store,
                                     .catalog = catalog,
                                     .reserve = reserve_for_frame,
                                     .owner = req};
    return arena_defer(request_arena(req), close_frame_reader, *reader, err);
}

static enum status write_summary(struct json_writer *json, const struct trajectory *trajectory,
                                 struct arena *arena, struct error *err)
{
    char version[HASH_HEX_SIZE];
    const char *url = url_of_trajectory(arena, trajectory->name);
    hash_to_hex(trajectory->version, version);
    json_write_view(json, "name", trajectory->name);
    json_write_string(json, "version", version);
    json_write_string(json, "format", TEXT_FORMATS[trajectory->reading.format].name);
    json_write_u64(json, "frames", trajectory->frames);
    json_write_u64(json, "bytes", trajectory->bytes);
    json_write_bool(json, "missing", trajectory->missing);
    json_write_string(json, "url", url);
    return url ? STATUS_OK : error_no_memory(err);
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

static void write_details(struct json_writer *json, const struct trajectory *trajectory)
{
    const struct read_options *options = &trajectory->reading.options;
    json_write_string(json, "source", or_null(trajectory->source));
    json_write_u64(json, "stored_bytes", trajectory->stored_bytes);
    if (*options->length_unit || *options->energy_unit) {
        json_write_object(json, "units");
        json_write_string(json, "length", or_null(options->length_unit));
        json_write_string(json, "energy", or_null(options->energy_unit));
        json_write_object_end(json);
    } else {
        json_write_null(json, "units");
    }
    json_write_object(json, "labels");
    json_write_string(json, "energy", or_null(options->energy_key));
    json_write_string(json, "forces", or_null(options->forces_key));
    json_write_string(json, "stress", or_null(options->stress_key));
    json_write_object_end(json);
    json_write_array(json, "warnings");
    struct view warnings = trajectory->warnings;
    for (const char *warning; (warning = warnings_next(&warnings));)
        json_write_string(json, NULL, warning);
    json_write_array_end(json);
}

static enum status write_item(struct page *page, struct view key, struct view value,
                              struct error *err)
{
    struct trajectory trajectory;
    TRY(trajectory_decode(key, value, &trajectory, err));
    json_write_object(&page->json, NULL);
    TRY(write_summary(&page->json, &trajectory, request_arena(page->req), err));
    json_write_object_end(&page->json);
    return STATUS_OK;
}

enum status list_trajectories(struct request *req, struct error *err)
{
    struct txn *catalog;
    TRY(api_snapshot(req, &catalog, err));
    return page_of_names(req, catalog, TABLE_TRAJECTORIES, write_item, err);
}

enum status get_trajectory(struct request *req, struct error *err)
{
    struct txn *catalog;
    struct trajectory trajectory;
    TRY(api_snapshot(req, &catalog, err));
    TRY(api_find_trajectory(req, catalog, &trajectory, err));
    struct json_writer json = {.out = reply_body(req)};
    json_write_object(&json, NULL);
    TRY(write_summary(&json, &trajectory, request_arena(req), err));
    write_details(&json, &trajectory);
    json_write_object_end(&json);
    return reply_send(req, 200, "application/json", err);
}

static enum status remove_named(struct txn *txn, void *req, struct error *err)
{
    struct trajectory trajectory;
    enum status status = api_find_trajectory(req, txn, &trajectory, err);
    if (status != STATUS_DAMAGED)
        TRY(status);
    return trajectory_remove(txn, request_capture(req, "trajectory"), err);
}

enum status delete_trajectory(struct request *req, struct error *err)
{
    const struct api *api = api_of(req);
    TRY(reserve_write(api->store, api->store->catalog, remove_named, req, err));
    queue_sweep_soon(api->queue);
    return reply_send(req, 204, NULL, err);
}

struct download {
    struct text_reader text;
    char etag[HASH_HEX_SIZE];
};

static void close_download(void *download)
{
    text_reader_close(&((struct download *)download)->text);
}

static enum status read_download(void *download, uint64_t offset, char *out, size_t *size,
                                 struct error *err)
{
    struct text_reader *text = &((struct download *)download)->text;
    return text->trajectory.reading.coding ? text_reader_restore(text, out, size, err)
                                           : text_reader_read(text, offset, out, *size, err);
}

enum status get_trajectory_file(struct request *req, struct error *err)
{
    struct download *download = arena_array(request_arena(req), 1, sizeof *download);
    if (!download)
        return error_no_memory(err);
    struct text_reader *text = &download->text;
    TRY(arena_defer(request_arena(req), close_download, download, err));
    TRY(api_frame_reader(req, &text->frames, err));
    TRY(api_find_trajectory(req, text->frames->catalog, &text->trajectory, err));
    hash_to_hex(text->trajectory.version, download->etag);
    struct stream stream = {
        .content_type = TEXT_FORMATS[text->trajectory.reading.format].media_type,
        .size = text->trajectory.reading.coding ? STREAM_SIZE_UNKNOWN : text->trajectory.bytes,
        .etag = download->etag,
        .read = read_download,
        .state = download};
    return reply_stream(req, &stream, err);
}
