#include "store/ingest/job_report.h"

#include "store/warnings.h"

#include <inttypes.h>
#include <time.h>

enum { FILES_IN_REPORT = 1000, PROBLEMS_IN_LINES = 20 };

const char *const FILE_STATUS_NAMES[FILE_STATUSES] = {"ingested", "unchanged", "failed"};
static const char *const STATE_NAMES[] = {"queued",  "running", "done",
                                          "partial", "failed",  "cancelled"};

void job_report_file(const struct job_file *file, struct json_writer *json)
{
    json_write_object(json, NULL);
    json_write_string(json, "path", file->path);
    json_write_string(json, "status", FILE_STATUS_NAMES[file->status]);
    if (file->status == FILE_FAILED) {
        if (file->line)
            json_write_u64(json, "line", file->line);
        else
            json_write_null(json, "line");
        json_write_string(json, "error", file->error);
    } else {
        bool is_model = file->kind == KIND_MODEL;
        json_write_string(json, "name", file->name);
        json_write_string(json, "kind", is_model ? "model" : "trajectory");
        json_write_u64(json, is_model ? "tensors" : "frames", file->items);
        warnings_write(file->warnings, json);
    }
    json_write_object_end(json);
}

static void write_time(struct json_writer *json, const char *key, uint64_t ms)
{
    char seconds[32], text[40];
    struct tm parts;
    time_t whole = (time_t)(ms / 1000);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&whole, &parts));
    snprintf(text, sizeof text, "%s.%03uZ", seconds, (unsigned)(ms % 1000));
    json_write_string(json, key, ms ? text : NULL);
}

static enum status write_files(const struct store *store, const struct job *job,
                               struct json_writer *json, struct error *err)
{
    struct txn txn;
    struct job_file file;
    enum status status = txn_read(store->catalog, &txn, err);
    json_write_array(json, "files");
    for (uint64_t i = 0; status == STATUS_OK && i < job_file_count(job) && i < FILES_IN_REPORT; i++)
        if ((status = job_file_get(&txn, job->id, i, &file, err)) == STATUS_OK)
            job_report_file(&file, json);
    json_write_array_end(json);
    txn_close(&txn);
    return status;
}

enum status job_report(const struct store *store, const struct job *job, struct json_writer *json,
                       struct error *err)
{
    char url[32];
    snprintf(url, sizeof url, "/v1/jobs/%" PRIu32, job->id);
    json_write_object(json, NULL);
    json_write_string(json, "id", strrchr(url, '/') + 1);
    json_write_string(json, "url", url);
    json_write_string(json, "state", STATE_NAMES[job->state]);
    json_write_string(json, "error", *job->error ? job->error : NULL);
    json_write_u64(json, "ranks", job->ranks);
    write_time(json, "created", job->created_ms);
    write_time(json, "ended", job->ended_ms);
    json_write_object(json, "progress");
    json_write_u64(json, "bytes_done", job->bytes_done);
    json_write_u64(json, "bytes_total", job->bytes_total);
    json_write_object_end(json);
    json_write_object(json, "counts");
    for (size_t i = 0; i < FILE_STATUSES; i++)
        json_write_u64(json, FILE_STATUS_NAMES[i], job->counts[i]);
    json_write_object_end(json);
    json_write_u64(json, "frames", job->frames);
    json_write_u64(json, "groups", job->groups);
    json_write_u64(json, "groups_new", job->groups_new);
    json_write_u64(json, "bytes_exchanged", job->bytes_exchanged);
    if (store)
        TRY(write_files(store, job, json, err));
    json_write_object_end(json);
    return STATUS_OK;
}

/* File names and their contents must not forge lines or steer a terminal. */
static void print_plain(const char *text, FILE *out)
{
    for (; *text; text++)
        fputc((unsigned char)*text < ' ' || *text == 0x7F ? '?' : *text, out);
}

static void print_line(const char *kind, const char *path, const char *text, FILE *out)
{
    fprintf(out, "  %s ", kind);
    print_plain(path, out);
    fputs(": ", out);
    print_plain(text, out);
    fputc('\n', out);
}

/* Failures and warnings are the first of a job's files. */
static void print_problems(struct txn *txn, const struct job *job, FILE *out)
{
    struct error ignored;
    struct job_file file;
    for (uint64_t i = 0; i < job_file_count(job); i++) {
        if (job_file_get(txn, job->id, i, &file, &ignored) != STATUS_OK ||
            (file.status != FILE_FAILED && !file.warnings.size))
            return;
        if (i == PROBLEMS_IN_LINES) {
            fprintf(out, "  see /v1/jobs/%" PRIu32 "/files for the rest\n", job->id);
            return;
        }
        if (file.status == FILE_FAILED)
            print_line("refused", file.path, file.error, out);
        else
            print_line("warning for", file.path, file.warnings.data, out);
    }
}

const char *job_state_name(enum job_state state)
{
    return STATE_NAMES[state];
}

void job_report_lines(const struct store *store, const struct job *job, FILE *out)
{
    struct error ignored;
    struct txn txn;
    flockfile(out);
    fprintf(out, "job %" PRIu32 " %s: ", job->id, STATE_NAMES[job->state]);
    if (*job->error)
        print_plain(job->error, out);
    else
        fprintf(out,
                "%" PRIu64 " files ingested (%" PRIu64 " frames), %" PRIu64 " unchanged, %" PRIu64
                " failed",
                job->counts[FILE_INGESTED], job->frames, job->counts[FILE_UNCHANGED],
                job->counts[FILE_FAILED]);
    fputc('\n', out);
    if (txn_read(store->catalog, &txn, &ignored) == STATUS_OK)
        print_problems(&txn, job, out);
    txn_close(&txn);
    fflush(out);
    funlockfile(out);
}
