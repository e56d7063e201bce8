#include "server/access_log.h"

#include "base/file.h"
#include "base/json_write.h"
#include "base/log.h"
#include "base/machine.h"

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

struct lines {
    struct bytes text;
    uint64_t count;
};

struct access_log {
    int fd;
    bool as_json;
    pthread_t writer;
    bool is_file;
    atomic_uint_fast64_t closes_at_ms; /* 0 until it is being closed */
    atomic_uint_fast64_t losses;
    struct lines writing; /* the writer's own */
    pthread_mutex_t lock;
    struct lines waiting;
};

/* A pipe or a socket that is ready takes PIPE_BUF bytes without blocking, so a reader that has
 * stopped cannot hold up the close. */
static bool write_out(struct access_log *log, struct view text)
{
    struct error ignored;
    while (text.size) {
        struct view part = text;
        if (log->closes_at_ms && machine_ms() > log->closes_at_ms)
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
    struct lines emptied = {log->writing.text, 0};
    bytes_clear(&emptied.text);
    pthread_mutex_lock(&log->lock);
    log->writing = log->waiting;
    log->waiting = emptied;
    pthread_mutex_unlock(&log->lock);
    if (log->writing.text.failed || !write_out(log, bytes_view(&log->writing.text)))
        log->losses += log->writing.count;
}

static void *write_all(void *argument)
{
    struct access_log *log = argument;
    for (; !log->closes_at_ms; poll(NULL, 0, PERIOD_MS))
        write_waiting(log);
    write_waiting(log);
    return NULL;
}

enum status access_log_open(const char *path, bool as_json, struct access_log **log,
                            struct error *err)
{
    int fd = strcmp(path, "-") ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640)
                               : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return error_errno(err, errno, "cannot open the access log %s", path);
    struct stat info;
    bool is_file = !fstat(fd, &info) && S_ISREG(info.st_mode);
    struct access_log *opened = malloc(sizeof *opened);
    if (opened)
        *opened =
            (struct access_log){fd, as_json, .is_file = is_file, .lock = PTHREAD_MUTEX_INITIALIZER};
    int code = opened ? pthread_create(&opened->writer, NULL, write_all, opened) : ENOMEM;
    if (code) {
        free(opened);
        file_close(&fd);
        return error_errno(err, code, "cannot start the access log");
    }
    *log = opened;
    return STATUS_OK;
}

void access_log_close(struct access_log *log)
{
    if (!log)
        return;
    log->closes_at_ms = machine_ms() + CLOSE_MS;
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

static void put_json(const char *time, const struct visit *visit, struct bytes *out)
{
    struct json_writer json = {.out = out};
    json_write_object(&json, NULL);
    json_write_string(&json, "time", time);
    json_write_string(&json, "client", visit->client);
    json_write_string(&json, "method", visit->method);
    json_write_view(&json, "path", clip(view_of(visit->path)));
    json_write_view(&json, "query", clip(visit->query));
    json_write_string(&json, "route", visit->route);
    json_write_u64(&json, "status", visit->code);
    json_write_u64(&json, "received", visit->received);
    json_write_u64(&json, "sent", visit->sent);
    json_write_double(&json, "seconds", (double)visit->microseconds / 1e6);
    json_write_object_end(&json);
}

/* The URL comes last, since a client can put spaces in it. */
static void put_plain(const char *time, const struct visit *visit, struct bytes *out)
{
    bytes_printf(out, "%s %s %u %" PRIu64 " %" PRIu64 " %" PRIu64 ".%06" PRIu64 " ", time,
                 visit->client, visit->code, visit->received, visit->sent,
                 visit->microseconds / 1000000, visit->microseconds % 1000000);
    log_escape(view_of(visit->method), out);
    bytes_put_char(out, ' ');
    log_escape(clip(view_of(visit->path)), out);
    if (visit->query.size)
        bytes_put_char(out, '?');
    log_escape(clip(visit->query), out);
}

void access_log_add(struct access_log *log, const struct visit *visit)
{
    struct timespec now;
    struct tm parts;
    char time[48];
    clock_gettime(CLOCK_REALTIME, &now);
    size_t size = strftime(time, sizeof time, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    snprintf(time + size, sizeof time - size, ".%03ldZ", now.tv_nsec / 1000000);
    pthread_mutex_lock(&log->lock);
    if (log->waiting.text.size < WAITING_BYTES) {
        (log->as_json ? put_json : put_plain)(time, visit, &log->waiting.text);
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
