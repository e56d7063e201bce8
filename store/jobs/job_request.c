/* Encodes the request of a pending job, and makes a spec of it again. */
#include "store/jobs/job_request.h"

#include "store/records/job.h"
#include "store/records/upload.h"

void job_request_encode(const struct job_spec *spec, struct bytes *out)
{
    bool is_upload = *spec->upload;
    bytes_put_string(out, view_of(is_upload ? strrchr(spec->upload, '/') + 1 : ""));
    bytes_put_string(out, view_of(is_upload ? spec->upload_name : ""));
    bytes_put_varint(out, spec->place_count);
    for (size_t i = 0; i < spec->place_count; i++) {
        const struct data_place *place = &spec->places[i];
        const char *below = place->path + strlen(place->folder->path);
        bytes_put_string(out, view_of(place->folder->name));
        bytes_put_string(out, view_of(below + (*below == '/')));
    }
    ingest_options_encode(&spec->options, out);
}

static enum status decode_place(struct reader *in, const struct data_folders *folders,
                                struct arena *arena, struct data_place *place, struct error *err)
{
    const char *name = reader_string(in).data, *below = reader_string(in).data;
    for (size_t i = 0; i < folders->count; i++) {
        const struct data_folder *folder = &folders->items[i];
        if (strcmp(folder->name, name) != 0)
            continue;
        const char *path = path_join(arena, view_of(folder->path), below);
        return path ? data_folder_place(folder, path, arena, place, err) : error_no_memory(err);
    }
    return error_set(err, STATUS_NOT_FOUND,
                     "the server was restarted without the data folder of \"%s%s%s\"", name,
                     *name ? "/" : "", *below ? below : ".");
}

static enum status decode(const struct store *store, struct view request, struct arena *arena,
                          struct job_spec *spec, struct error *err)
{
    struct reader in = {.rest = {arena_copy(arena, request), request.size}};
    if (!in.rest.data)
        return error_no_memory(err);
    const char *file = reader_string(&in).data;
    spec->upload = *file ? arena_printf(arena, "%s/" UPLOADS "/%s", store->path, file) : "";
    spec->upload_name = reader_string(&in).data;
    spec->place_count = reader_varint(&in);
    spec->places = arena_array(arena, spec->place_count, sizeof *spec->places);
    if (!spec->upload || !spec->places)
        return error_no_memory(err);
    for (size_t i = 0; i < spec->place_count && !in.failed; i++)
        TRY(decode_place(&in, &spec->folders, arena, &spec->places[i], err));
    ingest_options_decode(&in, &spec->options);
    return reader_status(&in, "the request of a job", err);
}

enum status job_request_load(const struct store *store, struct arena *arena, struct job_spec *spec,
                             struct error *err)
{
    struct txn txn;
    struct view request;
    TRY(txn_read(store->catalog, &txn, err));
    enum status status = job_request(&txn, spec->job, &request, err);
    if (status == STATUS_OK)
        status = decode(store, request, arena, spec, err);
    txn_close(&txn);
    return status;
}
