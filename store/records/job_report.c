/* Describes a job and its files: as JSON for programs, and as lines for an operator. */
#include "store/records/job_report.h"

#include "base/timestamp.h"
#include "store/core/warnings.h"

#include <assert.h>
#include <inttypes.h>

enum { FILES_IN_REPORT = 1000, PROBLEMS_IN_LINES = 20 };

const char *const FILE_STATUS_NAMES[FILE_STATUSES] = {"ingested", "unchanged", "failed"};
static const char *const STATE_NAMES[] = {"queued",  "running", "done",
                                          "partial", "failed",  "cancelled"};

json_t *job_report_file(const struct job_file *file)
{
    json_t *head = json_pack("{s:o, s:s}", "path", document_text(file->path), "status",
                             FILE_STATUS_NAMES[file->status]);
    if (file->status == FILE_FAILED) {
        json_t *line = file->line ? document_u64(file->line) : json_null();
        return document_join(
            head, json_pack("{s:o, s:o}", "line", line, "error", document_text(file->error)));
    }
    bool is_model = file->kind == KIND_MODEL;
    char version[HASH_HEX_SIZE];
    hash_to_hex(file->version, version);
    if (!hash_equals(file->version, (struct hash){0}))
        head = document_set(head, "version", json_string(version));
    return document_join(
        head, DOCUMENT_OBJECT({"name", document_text(file->name)},
                              {"kind", json_string(is_model ? "model" : "trajectory")},
                              {is_model ? "tensors" : "frames", document_u64(file->items)},
                              {"warnings", warnings_to_json(file->warnings)}));
}

json_t *job_report_summary(const struct job *job, const char *jobs_url)
{
    assert(jobs_url);
    json_t *progress = json_pack("{s:o, s:o}", "bytes_done", document_u64(job->bytes_done),
                                 "bytes_total", document_u64(job->bytes_total));
    json_t *counts = json_object();
    for (size_t i = 0; i < FILE_STATUSES; i++)
        counts = document_set(counts, FILE_STATUS_NAMES[i], document_u64(job->counts[i]));
    return DOCUMENT_OBJECT(
        {"id", json_sprintf("%" PRIu32, job->id)},
        {"url", json_sprintf("%s/%" PRIu32, jobs_url, job->id)},
        {"state", json_string(STATE_NAMES[job->state])},
        {"error", document_text(*job->error ? job->error : NULL)},
        {"ranks", document_u64(job->ranks)}, {"created", timestamp_to_json(job->created_ms)},
        {"ended", timestamp_to_json(job->ended_ms)}, {"progress", progress}, {"counts", counts},
        {"skipped", skipped_to_json(&job->skipped)}, {"frames", document_u64(job->frames)},
        {"groups", document_u64(job->groups)}, {"groups_new", document_u64(job->groups_new)},
        {"bytes_exchanged", document_u64(job->bytes_exchanged)});
}

enum status job_report_write(const struct store *store, const struct job *job, const char *jobs_url,
                             struct bytes *out, struct error *err)
{
    struct txn txn;
    struct job_file file;
    enum status status = txn_read(store->catalog, &txn, err);
    document_begin_list(out, job_report_summary(job, jobs_url), "files");
    for (uint64_t i = 0; status == STATUS_OK && i < job_file_count(job) && i < FILES_IN_REPORT; i++)
        if ((status = job_file_get(&txn, job->id, i, &file, err)) == STATUS_OK)
            document_put_item(out, job_report_file(&file));
    document_end_list(out, json_object());
    txn_close(&txn);
    return status;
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
static void print_problems(struct txn *txn, const struct job *job, const char *jobs_url, FILE *out)
{
    struct error ignored;
    struct job_file file;
    for (uint64_t i = 0; i < job_file_count(job); i++) {
        if (job_file_get(txn, job->id, i, &file, &ignored) != STATUS_OK ||
            (file.status != FILE_FAILED && !file.warnings.size))
            return;
        if (i == PROBLEMS_IN_LINES) {
            fprintf(out, "  see %s/%" PRIu32 "/files for the rest\n", jobs_url, job->id);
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

void job_report_print(const struct store *store, const struct job *job, const char *jobs_url,
                      FILE *out)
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
    skipped_print(&job->skipped, "  ", out);
    if (txn_read(store->catalog, &txn, &ignored) == STATUS_OK)
        print_problems(&txn, job, jobs_url, out);
    txn_close(&txn);
    fflush(out);
    funlockfile(out);
}
