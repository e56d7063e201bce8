/* PUT /v1/datasets/{dataset}: reads a selection or a list of frames from the body, and freezes
 * it. */
#include "api/frames/datasets.h"

#include "api/frames/frame_batch.h"
#include "api/request/body.h"
#include "api/request/context.h"
#include "api/request/urls.h"
#include "base/timestamp.h"
#include "server/reply.h"
#include "store/core/disk_reserve.h"
#include "store/frames/select/freeze.h"
#include "store/ingest/naming.h"

#define EXAMPLE "{\"where\": \"forces\", \"split\": \"0:0.9\"}"

enum { MAX_SELECTION_BYTES = 64 * 1024, MAX_DESCRIPTION_BYTES = 16 * 1024 };

/* From WHERE on, they are parameters of a selection. */
enum { FRAMES, DESCRIPTION, DATASET, LIMIT, WHERE };
static const char *const KEYS[] = {"frames",   "description", "dataset",   "limit", "where",
                                   "only",     "unique",      "unique_by", "keep",  "split",
                                   "split_by", "sort",        "shuffle"};

/* It lies in the request's arena. */
struct freeze_request {
    struct request *req;
    json_t *members[COUNT_OF(KEYS)];
    struct txn *snapshot;
    struct dataset dataset;
    struct dataset source; /* its name is NULL unless the body names one */
    struct bytes selection;
    struct bytes text;   /* of one parameter */
    struct bytes places; /* on their way to `freeze` */
    struct freeze freeze;
};

static void close_request(void *state)
{
    struct freeze_request *put = state;
    bytes_close(&put->selection);
    bytes_close(&put->text);
    bytes_close(&put->places);
    freeze_close(&put->freeze);
}

static enum status read_name(struct freeze_request *put, struct error *err)
{
    struct view name = put->dataset.name = request_capture(put->req, "dataset");
    if (strlen(name.data) != name.size)
        return error_set(err, STATUS_BAD_REQUEST, "a name cannot hold a NUL; remove the %%00");
    return naming_check(name.data, err);
}

/* What the dataset will show as its `selection`: the body's keys that chose its frames, or null
 * for a list. */
static enum status record_selection(struct freeze_request *put, struct error *err)
{
    bool is_list = body_is_given(put->members[FRAMES]);
    for (size_t key = LIMIT; is_list && key < COUNT_OF(KEYS); key++)
        if (body_is_given(put->members[key]))
            return error_set(err, STATUS_BAD_REQUEST,
                             "\"%s\" does not apply to a list of \"frames\"; give one or the other",
                             KEYS[key]);
    json_t *selection = is_list ? json_null() : json_object();
    for (size_t key = DATASET; !is_list && key < COUNT_OF(KEYS); key++)
        if (body_is_given(put->members[key]))
            selection = document_set(selection, KEYS[key], json_incref(put->members[key]));
    document_put(&put->selection, selection);
    put->dataset.selection = bytes_view(&put->selection);
    if (put->selection.size > MAX_SELECTION_BYTES)
        return error_set(err, STATUS_TOO_LARGE,
                         "a selection has at most %d bytes; list the frames in \"frames\" instead",
                         MAX_SELECTION_BYTES);
    return bytes_status(&put->selection, err);
}

static enum status read_body(struct freeze_request *put, struct error *err)
{
    json_t **members = put->members;
    TRY(body_read(put->req, EXAMPLE, KEYS, COUNT_OF(KEYS), members, err));
    TRY(body_view(members[DATASET], KEYS[DATASET], &put->source.name, err));
    TRY(body_view(members[DESCRIPTION], KEYS[DESCRIPTION], &put->dataset.description, err));
    if (put->dataset.description.size > MAX_DESCRIPTION_BYTES)
        return error_set(err, STATUS_TOO_LARGE, "a description has at most %d bytes",
                         MAX_DESCRIPTION_BYTES);
    return record_selection(put, err);
}

static const struct dataset *source_of(const struct freeze_request *put)
{
    return put->source.name.data ? &put->source : NULL;
}

/* A number or a boolean reads as in a query. */
static enum status put_scalar(json_t *value, const char *key, struct bytes *out, struct error *err)
{
    const char *text = NULL;
    if (body_is_number(value) || json_is_boolean(value)) {
        document_put(out, json_incref(value));
        return STATUS_OK;
    }
    TRY(body_string(value, key, &text, err));
    if (!text)
        return error_set(err, STATUS_BAD_REQUEST, "\"%s\" cannot list null", key);
    bytes_put_text(out, text);
    return STATUS_OK;
}

/* A list reads as its items with commas between. */
static enum status set_parameter(struct freeze_request *put, const char *key, json_t *value,
                                 struct frame_query *query, struct error *err)
{
    struct arena *arena = request_arena(put->req);
    bytes_clear(&put->text);
    if (!json_is_array(value))
        TRY(put_scalar(value, key, &put->text, err));
    for (size_t i = 0; i < json_array_size(value); i++) {
        bytes_put(&put->text, ",", i > 0);
        TRY(put_scalar(json_array_get(value, i), key, &put->text, err));
    }
    TRY(bytes_status(&put->text, err));
    struct view text = {arena_copy(arena, bytes_view(&put->text)), put->text.size};
    return text.data ? frame_query_set(query, key, text, arena, err) : error_no_memory(err);
}

static enum status read_query(struct freeze_request *put, struct frame_query *query,
                              struct error *err)
{
    json_t *where = put->members[WHERE];
    if (source_of(put))
        frame_query_begin_dataset(query, source_of(put));
    else
        frame_query_begin(query, NULL);
    query->cancel = api_cancel_check(put->req);
    /* Each item of this list is a `where` of its own, as when the parameter is repeated. */
    for (size_t i = 0; i < json_array_size(where); i++)
        TRY(set_parameter(put, KEYS[WHERE], json_array_get(where, i), query, err));
    for (size_t key = json_is_array(where) ? WHERE + 1 : WHERE; key < COUNT_OF(KEYS); key++)
        if (body_is_given(put->members[key]))
            TRY(set_parameter(put, KEYS[key], put->members[key], query, err));
    return frame_query_check(query, api_of(put->req)->pager.key_catalog, put->snapshot, err);
}

static enum status open_freeze(struct freeze_request *put, uint64_t frames, struct error *err)
{
    TRY(freeze_open(&put->freeze, put->snapshot, frames, err));
    return request_reserve(put->req, frames * FREEZE_BYTES_PER_FRAME, err);
}

static size_t count_places(const struct freeze_request *put)
{
    return put->places.size / sizeof(struct frame_place);
}

static void move_places(struct freeze_request *put)
{
    freeze_add(&put->freeze, (const struct frame_place *)put->places.data, count_places(put));
    bytes_clear(&put->places);
}

static enum status gather_selection(struct freeze_request *put, struct error *err)
{
    enum { FRAMES_AT_A_TIME = 4096 };
    const struct pager *pager = &api_of(put->req)->pager;
    struct frame_query query;
    struct page_cursor cursor = {0};
    uint64_t limit = UINT64_MAX;
    TRY(body_u64(put->members[LIMIT], KEYS[LIMIT], &limit, err));
    TRY(read_query(put, &query, err));
    TRY(selection_scope_of(put->snapshot, &query, &cursor.scope, err));
    do {
        uint64_t left = limit - put->freeze.frames;
        struct wanted_frames wanted = {0, left < FRAMES_AT_A_TIME ? left : FRAMES_AT_A_TIME,
                                       &put->places};
        TRY(pager_take(pager, put->snapshot, &query, &cursor, wanted, err));
        if (!put->freeze.frames)
            TRY(open_freeze(put, cursor.total < limit ? cursor.total : limit, err));
        move_places(put);
    } while (put->freeze.frames < limit && page_cursor_has_more(&cursor));
    return STATUS_OK;
}

static enum status gather_list(struct freeze_request *put, struct error *err)
{
    TRY(frame_batch_find(put->snapshot, source_of(put), put->members[FRAMES], &put->places, err));
    TRY(open_freeze(put, count_places(put), err));
    move_places(put);
    return STATUS_OK;
}

static enum status refuse_other(const struct dataset *existing, const struct dataset *wanted,
                                struct error *err)
{
    char has[HASH_HEX_SIZE], gives[HASH_HEX_SIZE];
    hash_to_hex(existing->digest, has);
    hash_to_hex(wanted->digest, gives);
    return error_set(err, STATUS_CONFLICT,
                     "the dataset has the digest %s, and these frames have %s; a dataset never "
                     "changes, so choose another name, or delete \"%.*s\" first",
                     has, gives, VIEW_ARGS(wanted->name));
}

/* Writes the reply's body, since a dataset that is there already views the transaction. */
static enum status publish_unless_there(struct txn *txn, struct freeze_request *put, bool *is_new,
                                        struct error *err)
{
    struct dataset existing;
    enum status status = dataset_find(txn, put->dataset.name, &existing, err);
    *is_new = status == STATUS_NOT_FOUND;
    if (!*is_new)
        TRY(status);
    TRY(api_check_if_match(put->req, *is_new ? NULL : &existing.digest, err));
    if (*is_new) {
        put->dataset.created_ms = timestamp_now();
        TRY(dataset_publish(txn, &put->dataset, &put->freeze.draft, err));
    } else if (!hash_equals(existing.digest, put->dataset.digest)) {
        return refuse_other(&existing, &put->dataset, err);
    }
    struct bytes *body = reply_body(put->req);
    document_put(body,
                 dataset_describe(*is_new ? &put->dataset : &existing, request_arena(put->req)));
    return STATUS_OK;
}

static enum status publish(struct freeze_request *put, struct error *err)
{
    struct request *req = put->req;
    struct txn txn;
    bool is_new = false;
    char digest[HASH_HEX_SIZE];
    const char *url = url_of_dataset(request_arena(req), put->dataset.name);
    if (!url)
        return error_no_memory(err);
    TRY(disk_reserve_restore(api_of(req)->store, err));
    TRY(txn_write(api_of(req)->store->catalog, &txn, err));
    TRY(txn_finish(&txn, publish_unless_there(&txn, put, &is_new, err), err));
    hash_to_hex(put->dataset.digest, digest);
    reply_header(req, "Slabd-Version", digest);
    if (is_new)
        reply_header(req, "Location", url);
    return reply_send(req, is_new ? 201 : 200, "application/json", err);
}

enum status put_dataset(struct request *req, struct error *err)
{
    struct freeze_request *put = arena_array(request_arena(req), 1, sizeof *put);
    if (!put)
        return error_no_memory(err);
    put->req = req;
    TRY(arena_defer(request_arena(req), close_request, put, err));
    TRY(read_name(put, err));
    TRY(read_body(put, err));
    TRY(api_snapshot(req, &put->snapshot, err));
    if (source_of(put))
        TRY(dataset_find(put->snapshot, put->source.name, &put->source, err));
    TRY(body_is_given(put->members[FRAMES]) ? gather_list(put, err) : gather_selection(put, err));
    TRY(freeze_finish(&put->freeze, api_cancel_check(req), &put->dataset, err));
    return publish(put, err);
}
