/* The routes that list, describe, delete and download trajectories. */
#include "api/frames/trajectories.h"

#include "api/frames/frame_stream.h"
#include "api/request/context.h"
#include "api/request/page.h"
#include "api/request/query.h"
#include "api/request/urls.h"
#include "server/reply.h"
#include "store/core/disk_reserve.h"
#include "store/core/warnings.h"
#include "store/frames/catalog/text_reader.h"
#include "store/frames/formats/frame_format.h"
#include "store/frames/formats/xyz/xyz.h"
#include "store/frames/import/importer.h"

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

static void pause_frame_reader(void *reader)
{
    frame_reader_pause(reader);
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
    TRY(arena_defer(request_arena(req), close_frame_reader, *reader, err));
    return request_on_return(req, pause_frame_reader, *reader, err);
}

static json_t *summarize(const struct trajectory *trajectory, struct arena *arena)
{
    char version[HASH_HEX_SIZE];
    enum importer_id importer = trajectory->reading.options.imported_from;
    hash_to_hex(trajectory->version, version);
    return DOCUMENT_OBJECT(
        {"name", document_string(trajectory->name)}, {"version", json_string(version)},
        {"format", json_string(importer ? FORMAT_OF_IMPORTS
                                        : frame_format_of(trajectory->reading.format)->name)},
        {"imported_from", importer ? json_string(importer_of(importer)->name) : json_null()},
        {"frames", document_u64(trajectory->frames)}, {"bytes", document_u64(trajectory->bytes)},
        {"missing", json_boolean(trajectory->missing)},
        {"url", json_string(url_of_trajectory(arena, trajectory->name))});
}

static json_t *text_or_null(const char *text)
{
    return *text ? document_text(text) : json_null();
}

/* A record that was written before dialects were read has no warning of one, so the first frame is
 * looked at. If that cannot be read, the requests for frames say why. */
static json_t *describe_warnings(struct request *req, const struct trajectory *trajectory)
{
    const struct read_settings *reading = &trajectory->reading;
    struct bytes warnings = {0}, text = {0};
    struct frame_reader *reader;
    struct error ignored;
    bytes_put_view(&warnings, trajectory->warnings);
    if (reading->format == FORMAT_XYZ && reading->options.dialect == DIALECT_NONE &&
        !trajectory->finds_dialect && !reading->options.imported_from &&
        api_frame_reader(req, &reader, &ignored) == STATUS_OK &&
        frame_reader_text(reader, trajectory, 0, &text, &ignored) == STATUS_OK)
        xyz_warn_of_dialect(bytes_view(&text),
                            *trajectory->path ? trajectory->path
                                              : arena_copy(request_arena(req), trajectory->name),
                            request_arena(req), &warnings);
    json_t *list = warnings.failed ? NULL : warnings_to_json(bytes_view(&warnings));
    bytes_close(&warnings);
    bytes_close(&text);
    return list;
}

static json_t *describe_details(struct request *req, const struct trajectory *trajectory)
{
    const struct read_options *options = &trajectory->reading.options;
    json_t *units = json_null();
    const char *length = xyz_dialect_length_unit(options),
               *energy = xyz_dialect_energy_unit(options);
    if (*length || *energy)
        units = DOCUMENT_OBJECT({"length", text_or_null(length)}, {"energy", text_or_null(energy)});
    json_t *labels = DOCUMENT_OBJECT({"energy", text_or_null(options->energy_key)},
                                     {"forces", text_or_null(options->forces_key)},
                                     {"stress", text_or_null(options->stress_key)});
    return DOCUMENT_OBJECT({"source", text_or_null(trajectory->source)},
                           {"stored_bytes", document_u64(trajectory->stored_bytes)},
                           {"units", units}, {"labels", labels},
                           {"dialect", text_or_null(xyz_dialect_name(options->dialect))},
                           {"warnings", describe_warnings(req, trajectory)});
}

static enum status write_item(struct page *page, struct view key, struct view value,
                              struct error *err)
{
    struct trajectory trajectory;
    TRY(trajectory_decode(key, value, &trajectory, err));
    page_add(page, summarize(&trajectory, request_arena(page->req)));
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
    json_t *summary = summarize(&trajectory, request_arena(req));
    return api_reply(req, 200, document_join(summary, describe_details(req, &trajectory)), err);
}

static enum status remove_named(struct txn *txn, void *req, struct error *err)
{
    struct trajectory trajectory;
    enum status status = api_find_trajectory(req, txn, &trajectory, err);
    if (status != STATUS_DAMAGED)
        TRY(status);
    TRY(api_check_if_match(req, status == STATUS_OK ? &trajectory.version : NULL, err));
    return trajectory_remove(txn, request_capture(req, "trajectory"), err);
}

enum status delete_trajectory(struct request *req, struct error *err)
{
    const struct api *api = api_of(req);
    TRY(disk_reserve_write(api->store, api->store->catalog, remove_named, req, err));
    queue_sweep_soon(api->queue);
    return reply_send(req, 204, NULL, err);
}

struct trajectory_download {
    struct text_reader text;
    char etag[HASH_HEX_SIZE];
};

static void close_download(void *download)
{
    text_reader_close(&((struct trajectory_download *)download)->text);
}

static enum status read_download(void *download, uint64_t offset, char *out, size_t *size,
                                 struct error *err)
{
    struct text_reader *text = &((struct trajectory_download *)download)->text;
    return text->trajectory.reading.encoding ? text_reader_restore(text, out, size, err)
                                             : text_reader_read(text, offset, out, *size, err);
}

enum status get_trajectory_file(struct request *req, struct error *err)
{
    struct trajectory_download *download = arena_array(request_arena(req), 1, sizeof *download);
    if (!download)
        return error_no_memory(err);
    struct text_reader *text = &download->text;
    struct frame_stream *frames;
    TRY(arena_defer(request_arena(req), close_download, download, err));
    TRY(api_frame_reader(req, &text->frames, err));
    TRY(api_find_trajectory(req, text->frames->catalog, &text->trajectory, err));
    TRY(text_reader_detach(text, request_arena(req), err));
    TRY(frame_stream_open(req, text->frames, &frames, err));
    pin_add(&frames->pin, text->trajectory.id);
    hash_to_hex(text->trajectory.version, download->etag);
    struct stream stream = {
        .content_type = frame_format_of(text->trajectory.reading.format)->media_type,
        .size = text->trajectory.reading.encoding ? STREAM_SIZE_UNKNOWN : text->trajectory.bytes,
        .etag = download->etag,
        .read = read_download,
        .state = download};
    return frame_stream_reply(req, frames, &stream, err);
}
