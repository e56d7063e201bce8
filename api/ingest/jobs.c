/* The routes that list, show and cancel jobs. */
#include "api/ingest/jobs.h"

#include "api/request/context.h"
#include "api/request/page.h"
#include "api/request/urls.h"
#include "server/reply.h"
#include "store/records/job_report.h"

enum status reply_job(struct request *req, unsigned code, const struct job *job, struct error *err)
{
    TRY(job_report_write(api_of(req)->store, job, JOBS_URL, reply_body(req), err));
    bytes_put_char(reply_body(req), '\n');
    return reply_send(req, code, "application/json", err);
}

static enum status find_job(struct request *req, struct job *job, struct error *err)
{
    uint64_t id;
    struct view text = request_capture(req, "id");
    if (!view_to_u64(text, &id) || id > UINT32_MAX)
        return error_set(err, STATUS_NOT_FOUND, "there is no job \"%.*s\"", VIEW_ARGS(text));
    return job_load(api_of(req)->store, (uint32_t)id, job, err);
}

enum status get_job(struct request *req, struct error *err)
{
    struct job job;
    TRY(find_job(req, &job, err));
    return reply_job(req, 200, &job, err);
}

enum status cancel_job(struct request *req, struct error *err)
{
    struct job job;
    TRY(find_job(req, &job, err));
    TRY(queue_cancel(api_of(req)->queue, job.id, &job, err));
    return reply_job(req, 200, &job, err);
}

/* Both lists' cursors are one number. */
static enum status read_cursor(const struct page *page, uint32_t *position, struct error *err)
{
    if (page->cursor.data && page->cursor.size != sizeof *position)
        return error_set(err, STATUS_BAD_REQUEST, "the cursor is not from this list's \"next\"");
    if (page->cursor.data)
        memcpy(position, page->cursor.data, sizeof *position);
    return STATUS_OK;
}

static enum status send_page(struct page *page, uint64_t total, const uint32_t *next,
                             struct error *err)
{
    return page_send(page, total,
                     (struct view){page->limit ? (const char *)next : NULL, sizeof *next}, err);
}

/* A scan that finds nothing new makes no job, so the list itself says what that skipped. */
static enum status send_jobs(struct page *page, uint64_t total, const uint32_t *next,
                             struct error *err)
{
    struct queue_stats stats = queue_stats(api_of(page->req)->queue);
    return page_send_with(page, total, (struct view){(const char *)next, sizeof *next},
                          DOCUMENT_OBJECT({"skipped_by_scan", skipped_to_json(&stats.skipped)}),
                          err);
}

enum status list_jobs(struct request *req, struct error *err)
{
    struct page page;
    struct txn *txn;
    struct job job;
    uint64_t total;
    uint32_t id = UINT32_MAX;
    TRY(page_begin(req, &page, err));
    TRY(read_cursor(&page, &id, err));
    TRY(api_snapshot(req, &txn, err));
    TRY(table_count(txn, TABLE_JOBS, &total, err));
    for (uint64_t listed = 0;; listed++, id--) {
        enum status status = job_newest(txn, id, &id, err);
        if (status == STATUS_NOT_FOUND)
            return send_jobs(&page, total, NULL, err);
        TRY(status);
        if (listed == page.limit)
            return send_jobs(&page, total, &id, err);
        TRY(job_load(api_of(req)->store, id, &job, err));
        page_add(&page, job_report_summary(&job, JOBS_URL));
    }
}

/* FILE_STATUSES stands for any. */
static enum status read_status(struct request *req, enum file_status *wanted, struct error *err)
{
    const char *name = request_parameter(req, "status");
    for (*wanted = 0; *wanted < FILE_STATUSES; ++*wanted)
        if (name && !strcmp(name, FILE_STATUS_NAMES[*wanted]))
            return STATUS_OK;
    return name ? error_set(err, STATUS_BAD_REQUEST, "status must be ingested, unchanged or failed")
                : STATUS_OK;
}

enum status list_job_files(struct request *req, struct error *err)
{
    struct page page;
    struct txn *txn;
    struct job job;
    struct job_file file;
    enum file_status wanted;
    uint32_t index = 0;
    TRY(find_job(req, &job, err));
    TRY(read_status(req, &wanted, err));
    TRY(page_begin(req, &page, err));
    TRY(read_cursor(&page, &index, err));
    TRY(api_snapshot(req, &txn, err));
    uint64_t total = wanted == FILE_STATUSES ? job_file_count(&job) : job.counts[wanted];
    for (uint64_t listed = 0; index < job_file_count(&job); index++) {
        TRY(job_file_get(txn, job.id, index, &file, err));
        if (wanted != FILE_STATUSES && file.status != wanted)
            continue;
        if (listed++ == page.limit)
            return send_page(&page, total, &index, err);
        page_add(&page, job_report_file(&file));
    }
    return send_page(&page, total, NULL, err);
}
