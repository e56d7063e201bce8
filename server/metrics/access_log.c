/* Requests add their lines to a buffer, which the log's thread swaps for an empty one and writes.
 */
#include "server/metrics/access_log.h"

#include "base/clock.h"
#include "base/document.h"
#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { WAITING_BYTES = 4 << 20, FIELD_BYTES = 2048, PERIOD_MS = 50, CLOSE_MS = 2000 };

struct log_lines {
    struct bytes text;
    uint64_t count;
};

struct access_log {
    const char *path;
    bool as_json;
    int fd;
    bool is_file;
    pthread_t writer;
    atomic_bool wants_reopening;
    atomic_uint_fast64_t closes_at_ms; /* 0 until it is being closed */
    atomic_uint_fast64_t losses;
    struct log_lines writing; /* the writer's own */
    pthread_mutex_t lock;
    struct log_lines waiting;
};

/* A pipe or a socket that is ready takes PIPE_BUF bytes without blocking, so a reader that has
 * stopped cannot hold up the close. */
static bool write_out(struct access_log *log, struct view text)
{
    struct error ignored;
    while (text.size) {
        struct view part = text;
        if (log->closes_at_ms && clock_ms() > log->closes_at_ms)
            return false;
        if (poll(&(struct pollfd){log->fd, POLLOUT, 0}, 1, PERIOD_MS) <= 0)
            continue;
        if (!log->is_file && text.size > PIPE_BUF) {
            const char *newline = memrchr(text.data, '\n', PIPE_BUF);
            part.size = newline ? (size_t)(newline + 1 - text.data) : PIPE_BUF;
        }
        if (file_write(log->fd, part, &ignored) != STATUS_OK)
            return false;
        text = view_after(text, part.size);
    }
    return true;
}

static void write_waiting(struct access_log *log)
{
    struct log_lines emptied = {log->writing.text, 0};
    bytes_clear(&emptied.text);
    pthread_mutex_lock(&log->lock);
    log->writing = log->waiting;
    log->waiting = emptied;
    pthread_mutex_unlock(&log->lock);
    if (log->writing.text.failed || !write_out(log, bytes_view(&log->writing.text)))
        log->losses += log->writing.count;
}

/* Keeps the old descriptor on failure. A FIFO without a reader must not hold up a running log. */
static enum status open_file(struct access_log *log, struct error *err)
{
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | (log->fd >= 0 ? O_NONBLOCK : 0);
    int fd = strcmp(log->path, "-") ? open(log->path, flags, 0640)
                                    : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return error_errno(err, errno, "cannot open the access log %s", log->path);
    struct stat info;
    file_close(&log->fd);
    log->fd = fd;
    log->is_file = !fstat(fd, &info) && S_ISREG(info.st_mode);
    return STATUS_OK;
}

static void *write_all(void *argument)
{
    struct access_log *log = argument;
    struct error err;
    for (; !log->closes_at_ms; poll(NULL, 0, PERIOD_MS)) {
        write_waiting(log);
        if (atomic_exchange(&log->wants_reopening, false) && open_file(log, &err) != STATUS_OK)
            log_line(stderr, "slabd: %s; its lines go on to the old file", err.message);
    }
    write_waiting(log);
    return NULL;
}

static enum status start(struct access_log *log, struct error *err)
{
    TRY(open_file(log, err));
    int code = pthread_create(&log->writer, NULL, write_all, log);
    return code ? error_errno(err, code, "cannot start the access log") : STATUS_OK;
}

enum status access_log_open(const char *path, bool as_json, struct access_log **log,
                            struct error *err)
{
    struct access_log *opened = malloc(sizeof *opened);
    if (!opened)
        return error_no_memory(err);
    *opened = (struct access_log){path, as_json, .fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    enum status status = start(opened, err);
    if (status == STATUS_OK) {
        *log = opened;
    } else {
        file_close(&opened->fd);
        free(opened);
    }
    return status;
}

void access_log_reopen(struct access_log *log)
{
    if (log)
        log->wants_reopening = true;
}

void access_log_close(struct access_log *log)
{
    if (!log)
        return;
    log->closes_at_ms = clock_ms() + CLOSE_MS;
    pthread_join(log->writer, NULL);
    file_close(&log->fd);
    bytes_close(&log->writing.text);
    bytes_close(&log->waiting.text);
    free(log);
}

static struct view clip(struct view text)
{
    return (struct view){text.size ? text.data : "",
                         text.size < FIELD_BYTES ? text.size : FIELD_BYTES};
}

static void put_json(const char *time, const struct access_record *record, struct bytes *out)
{
    document_put(out, json_pack("{s:s, s:s, s:o, s:o, s:o, s:s?, s:i, s:o, s:o, s:o}", "time", time,
                                "client", record->client, "method", document_text(record->method),
                                "path", document_string(clip(view_of(record->path))), "query",
                                document_string(clip(record->query)), "route", record->route,
                                "status", (int)record->code, "received",
                                document_u64(record->received), "sent", document_u64(record->sent),
                                "seconds", document_real((double)record->microseconds / 1e6)));
}

/* The URL comes last, since a client can put spaces in it. */
static void put_plain(const char *time, const struct access_record *record, struct bytes *out)
{
    bytes_printf(out, "%s %s %u %" PRIu64 " %" PRIu64 " %" PRIu64 ".%06" PRIu64 " ", time,
                 record->client, record->code, record->received, record->sent,
                 record->microseconds / 1000000, record->microseconds % 1000000);
    log_escape(view_of(record->method), out);
    bytes_put_char(out, ' ');
    log_escape(clip(view_of(record->path)), out);
    if (record->query.size)
        bytes_put_char(out, '?');
    log_escape(clip(record->query), out);
}

void access_log_add(struct access_log *log, const struct access_record *record)
{
    struct timespec now;
    struct tm parts;
    char time[48];
    clock_gettime(CLOCK_REALTIME, &now);
    size_t size = strftime(time, sizeof time, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    snprintf(time + size, sizeof time - size, ".%03ldZ", now.tv_nsec / 1000000);
    pthread_mutex_lock(&log->lock);
    if (log->waiting.text.size < WAITING_BYTES) {
        (log->as_json ? put_json : put_plain)(time, record, &log->waiting.text);
        bytes_put_char(&log->waiting.text, '\n');
        log->waiting.count++;
    } else {
        log->losses++;
    }
    pthread_mutex_unlock(&log->lock);
}

uint64_t access_log_losses(struct access_log *log)
{
    return log ? log->losses : 0;
}
