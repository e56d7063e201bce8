/* Formats the messages of errors, and gives each errno its status. */
#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *text)
{
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, ": %s", text);
}

void error_format(struct error *err, enum status status, uint64_t line, const char *format, ...)
{
    /* Formatted aside, since an argument may be the message being replaced. */
    char message[sizeof err->message];
    size_t used = line ? (size_t)snprintf(message, sizeof message, "line %" PRIu64 ": ", line) : 0;
    va_list args;
    va_start(args, format);
    vsnprintf(message + used, sizeof message - used, format, args);
    va_end(args);
    err->status = status;
    err->line = line;
    memcpy(err->message, message, strlen(message) + 1);
}

static enum status status_of_errno(int code)
{
    switch (code) {
    case ENOSPC:
    case EDQUOT:
        return STATUS_DISK_FULL;
    case ENOMEM:
        return STATUS_NO_MEMORY;
    case EMFILE:
    case ENFILE:
        return STATUS_BUSY;
    default:
        return STATUS_IO;
    }
}

void error_format_errno(struct error *err, int code, const char *format, ...)
{
    char reason[128];
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->status = status_of_errno(code);
    err->line = 0;
    append(err, strerror_r(code, reason, sizeof reason));
}

void error_format_context(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    append(err, cause.message);
}
