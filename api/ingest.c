#include "api/ingest.h"

#include "api/context.h"
#include "api/jobs.h"
#include "api/query.h"
#include "server/reply.h"
#include "store/ingest/naming.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

struct submission {
    const struct store *store;
    struct order order;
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
            TRY(ingest_option_set(&submission->order.options, option, parameters[i].value, err));
    }
    return query_bool(req, "wait", &submission->wait, err);
}

static void close_upload(void *state)
{
    struct submission *submission = state;
    upload_close(submission->store, &submission->upload);
}

static enum status write_upload(void *state, struct view data, struct error *err)
{
    return upload_write(&((struct submission *)state)->upload, data, err);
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
    TRY(arena_defer(request_arena(req), close_upload, submission, err));
    *sink = (struct body_sink){write_upload, submission};
    return upload_open(submission->store, &submission->upload, err);
}

static enum status read_paths(struct request *req, const json_t *paths, struct order *order,
                              struct error *err)
{
    struct arena *arena = request_arena(req);
    order->place_count = json_array_size(paths);
    if (!order->place_count)
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"paths\" must list files or folders, as in {\"paths\": [\"runs/\"]}; "
                         "\".\" is the whole data folder");
    if (!(order->places = arena_array(arena, order->place_count, sizeof *order->places)))
        return error_no_memory(err);
    for (size_t i = 0; i < order->place_count; i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        if (!path || !*path)
            return error_set(err, STATUS_BAD_REQUEST,
                             "entry %zu of \"paths\" must be a string that is not empty", i);
        TRY(folders_locate(api_of(req)->folders, path, arena, &order->places[i], err));
    }
    return STATUS_OK;
}

static enum status unknown_key(const char *key, struct error *err)
{
    char known[256] = "paths, ranks";
    for (size_t i = 0, used = strlen(known); i < INGEST_OPTION_COUNT; i++)
        used += (size_t)snprintf(known + used, sizeof known - used, ", %s", INGEST_OPTIONS[i].name);
    return error_set(err, STATUS_BAD_REQUEST, "there is no key \"%.100s\"; the keys are %s", key,
                     known);
}

static enum status read_option(const char *key, const json_t *value, struct submission *submission,
                               struct error *err)
{
    if (!strcmp(key, "ranks")) {
        submission->ranks = (uint64_t)json_integer_value(value);
        return json_integer_value(value) > 0 || json_is_null(value) ? STATUS_OK : bad_ranks(err);
    }
    const struct ingest_option *option = ingest_option_find(key);
    if (!option)
        return unknown_key(key, err);
    if (json_is_null(value))
        return STATUS_OK;
    bool is_switch = option->kind == OPTION_SWITCH;
    if (is_switch ? !json_is_boolean(value) : !json_is_string(value))
        return error_set(err, STATUS_BAD_REQUEST, "%s must be %s", key,
                         is_switch ? "true or false" : "a string");
    const char *text = is_switch ? option->choices[json_is_true(value)] : json_string_value(value);
    return ingest_option_set(&submission->order.options, option, text, err);
}

static enum status read_members(struct request *req, json_t *body, struct submission *submission,
                                struct error *err)
{
    for (void *at = json_object_iter(body); at; at = json_object_iter_next(body, at))
        if (strcmp(json_object_iter_key(at), "paths") != 0)
            TRY(read_option(json_object_iter_key(at), json_object_iter_value(at), submission, err));
    return read_paths(req, json_object_get(body, "paths"), &submission->order, err);
}

static enum status read_body(struct request *req, struct submission *submission, struct error *err)
{
    json_error_t problem;
    struct view text = request_body(req);
    json_t *body =
        json_loadb(text.size ? text.data : "", text.size, JSON_REJECT_DUPLICATES, &problem);
    if (!body)
        return error_set(err, STATUS_BAD_REQUEST,
                         "the body is not JSON such as {\"paths\": [\"runs/\"]} (line %d, column "
                         "%d: %s); to upload a file, add ?name=NAME",
                         problem.line, problem.column, problem.text);
    enum status status = read_members(req, body, submission, err);
    json_decref(body);
    return status;
}

static enum status submit(struct request *req, struct submission *submission, struct upload *upload,
                          struct error *err)
{
    struct queue *queue = api_of(req)->queue;
    struct job job;
    char url[32];
    TRY(queue_submit(queue, &submission->order, submission->ranks, upload, &job, err));
    snprintf(url, sizeof url, "/v1/jobs/%" PRIu32, job.id);
    reply_header(req, "Location", url);
    if (!submission->wait)
        return reply_job(req, 202, &job, err);
    TRY(queue_wait(queue, &job, err));
    return reply_job(req, job.state == JOB_DONE ? 200 : 422, &job, err);
}

enum status post_ingest(struct request *req, struct error *err)
{
    struct submission *uploaded = request_sink_state(req), listed = {0};
    if (uploaded) {
        TRY(upload_finish(uploaded->store, &uploaded->upload, uploaded->order.upload_name,
                          uploaded->order.options.if_exists == IF_EXISTS_REPLACE, err));
        return submit(req, uploaded, &uploaded->upload, err);
    }
    TRY(read_query(req, &listed, err));
    TRY(read_body(req, &listed, err));
    return submit(req, &listed, NULL, err);
}
