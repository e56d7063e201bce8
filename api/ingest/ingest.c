/* Turns a list of paths, or an uploaded file, into a job. */
#include "api/ingest/ingest.h"

#include "api/ingest/jobs.h"
#include "api/request/body.h"
#include "api/request/context.h"
#include "api/request/query.h"
#include "api/request/urls.h"
#include "server/reply.h"
#include "store/core/disk_reserve.h"
#include "store/ingest/append.h"
#include "store/ingest/naming.h"

#include <inttypes.h>
#include <stdio.h>

#define EXAMPLE "{\"paths\": [\"runs/\"]}"

enum { MAX_PATHS = 100000 };

struct submission {
    const struct store *store;
    struct job_spec spec;
    uint64_t ranks; /* 0 for the server's default */
    bool wait;
    struct upload upload;
};

static enum status bad_ranks(struct error *err)
{
    return error_set(err, STATUS_BAD_REQUEST, "ranks must be a whole number, 1 or more");
}

static enum status read_query(struct request *req, struct submission *submission, struct error *err)
{
    size_t count;
    const struct parameter *parameters = request_parameters(req, &count);
    const char *ranks = request_parameter(req, "ranks");
    if (ranks && (!view_to_u64(view_of(ranks), &submission->ranks) || !submission->ranks))
        return bad_ranks(err);
    for (size_t i = 0; i < count; i++) {
        const struct ingest_option *option = ingest_option_find(parameters[i].name);
        if (option)
            TRY(ingest_option_set(&submission->spec.options, option, parameters[i].value, err));
    }
    return query_bool(req, "wait", &submission->wait, err);
}

/* It may run in the event loop. By then the queue has closed the upload, if it got a job. */
static void close_upload(void *state)
{
    upload_discard(&((struct submission *)state)->upload);
}

static enum status write_upload(void *state, struct view data, struct error *err)
{
    struct submission *submission = state;
    return disk_reserve_append(submission->store, submission->upload.fd, data, err) == STATUS_OK
               ? STATUS_OK
               : error_context(err, "the upload failed");
}

enum status open_upload(struct request *req, struct body_sink *sink, struct error *err)
{
    const char *name = request_parameter(req, "name");
    if (!name)
        return STATUS_OK;
    struct submission *submission = arena_alloc(request_arena(req), sizeof *submission);
    if (!submission)
        return error_no_memory(err);
    *submission = (struct submission){api_of(req)->store, {.upload_name = name}, .upload.fd = -1};
    TRY(naming_check(name, err));
    TRY(read_query(req, submission, err));
    TRY(ingest_options_check(&submission->spec.options, true, err));
    TRY(queue_check_room(api_of(req)->queue, err));
    TRY(arena_defer(request_arena(req), close_upload, submission, err));
    *sink = (struct body_sink){write_upload, submission};
    return upload_open(submission->store, &submission->upload, err);
}

static enum status read_paths(struct request *req, json_t *paths, struct job_spec *spec,
                              struct error *err)
{
    struct arena *arena = request_arena(req);
    if (body_array(paths, "paths", &spec->place_count, err) != STATUS_OK || !spec->place_count)
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"paths\" must list files or folders, as in " EXAMPLE "; "
                         "\".\" is the whole data folder");
    if (spec->place_count > MAX_PATHS)
        return error_set(err, STATUS_TOO_LARGE,
                         "a job takes at most %d paths; name their folder instead", MAX_PATHS);
    if (!(spec->places = arena_array(arena, spec->place_count, sizeof *spec->places)))
        return error_no_memory(err);
    for (size_t i = 0; i < spec->place_count; i++) {
        json_t *item = json_array_get(paths, i);
        const char *path = "";
        if (body_is_string(item))
            TRY(body_string(item, "paths", &path, err));
        if (!*path)
            return error_set(err, STATUS_BAD_REQUEST,
                             "entry %zu of \"paths\" must be a string that is not empty", i);
        TRY(confinement_locate(api_of(req)->folders, path, arena, &spec->places[i], err));
        TRY(request_may_continue(req, err));
    }
    return STATUS_OK;
}

static enum status read_option(const struct ingest_option *option, json_t *value,
                               struct ingest_options *options, struct error *err)
{
    const char *text = NULL;
    bool is_on = false;
    if (!body_is_given(value))
        return STATUS_OK;
    TRY(option->kind == OPTION_SWITCH ? body_bool(value, option->name, &is_on, err)
                                      : body_string(value, option->name, &text, err));
    return ingest_option_set(options, option, text ? text : option->choices[is_on], err);
}

static enum status read_body(struct request *req, struct submission *submission, struct error *err)
{
    enum { PATHS, RANKS, OPTIONS, KEY_COUNT = OPTIONS + INGEST_OPTION_COUNT };
    const char *keys[KEY_COUNT] = {"paths", "ranks"};
    json_t *values[KEY_COUNT];
    for (size_t i = 0; i < INGEST_OPTION_COUNT; i++)
        keys[OPTIONS + i] = INGEST_OPTIONS[i].name;
    TRY(body_read(req, EXAMPLE " (to upload a file, add ?name=NAME)", keys, KEY_COUNT, values,
                  err));
    if (body_is_given(values[RANKS]) &&
        (!body_to_u64(values[RANKS], &submission->ranks) || !submission->ranks))
        return bad_ranks(err);
    for (size_t i = 0; i < INGEST_OPTION_COUNT; i++)
        TRY(read_option(&INGEST_OPTIONS[i], values[OPTIONS + i], &submission->spec.options, err));
    TRY(ingest_options_check(&submission->spec.options, false, err));
    return read_paths(req, values[PATHS], &submission->spec, err);
}

/* Only its job can tell an append's labels, and whether one that was queued before it changes the
 * version, or whether an imported file gives the frames that its name holds. Whoever waits is told
 * of that as of a conflict that showed at once. */
static enum status check_conflict(struct request *req, const struct job *job, struct error *err)
{
    struct txn *txn;
    struct job_file file;
    if (!job->counts[FILE_FAILED])
        return STATUS_OK;
    TRY(api_snapshot(req, &txn, err));
    TRY(job_file_get(txn, job->id, 0, &file, err));
    return file.is_conflict ? error_set(err, STATUS_CONFLICT, "%s", file.error) : STATUS_OK;
}

static enum status submit(struct request *req, struct submission *submission, struct upload *upload,
                          struct error *err)
{
    struct queue *queue = api_of(req)->queue;
    struct job job;
    char url[32];
    bool may_conflict = submission->spec.options.if_exists == IF_EXISTS_APPEND ||
                        (upload && upload->is_compared_by_job);
    TRY(queue_submit(queue, &submission->spec, submission->ranks, upload, &job, err));
    snprintf(url, sizeof url, JOBS_URL "/%" PRIu32, job.id);
    reply_header(req, "Location", url);
    if (submission->wait)
        TRY(queue_wait(queue, &job, err));
    if (!job_has_ended(&job))
        return reply_job(req, 202, &job, err);
    if (may_conflict)
        TRY(check_conflict(req, &job, err));
    return reply_job(req, job.state == JOB_DONE ? 200 : 422, &job, err);
}

enum status post_ingest(struct request *req, struct error *err)
{
    struct submission *uploaded = request_sink_state(req), listed = {0};
    if (uploaded) {
        const struct job_spec *spec = &uploaded->spec;
        if (spec->options.if_exists == IF_EXISTS_APPEND)
            TRY(append_check(uploaded->store, &uploaded->upload, spec->upload_name, &spec->options,
                             err));
        TRY(upload_finish(uploaded->store, &uploaded->upload, spec->upload_name,
                          spec->options.if_exists != IF_EXISTS_FAIL, err));
        return submit(req, uploaded, &uploaded->upload, err);
    }
    TRY(read_query(req, &listed, err));
    TRY(read_body(req, &listed, err));
    return submit(req, &listed, NULL, err);
}
