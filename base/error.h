/* A status code, and an error that the caller owns. */
#pragma once

#include <stdint.h>

enum status {
    STATUS_OK,
    STATUS_BAD_REQUEST, /* the caller asked for something malformed or out of range */
    STATUS_FORBIDDEN,
    STATUS_NOT_FOUND,
    STATUS_CONFLICT, /* a clash with what is stored, or a file that changed */
    STATUS_TOO_LARGE,
    STATUS_BAD_FILE,
    STATUS_BUSY, /* worth trying again later */
    STATUS_DISK_FULL,
    STATUS_NO_MEMORY,
    STATUS_IO,
    STATUS_DAMAGED, /* a stored value fails its checksum */
    STATUS_CANCELLED,
    STATUS_INTERNAL,
    STATUS_WOULD_BLOCK, /* to be done again on a thread that may wait */
};

/* Plain data, so it can be copied and sent between ranks. Only meaningful after a failure. */
struct error {
    enum status status;
    uint64_t line; /* in the input file, from 1; 0 when no line is to blame */
    char message[1024];
};

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Returns from the calling function when `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        enum status try_status = (call);                                                           \
        if (try_status != STATUS_OK)                                                               \
            return try_status;                                                                     \
    } while (0)

void error_format(struct error *err, enum status status, uint64_t line, const char *format, ...)
    PRINTF_LIKE(4, 5);
void error_format_errno(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);
void error_format_context(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* The status of an error that has been set. Inline, so that analysers see that it is a failure. */
static inline enum status error_status(const struct error *err)
{
    return err->status == STATUS_OK ? STATUS_INTERNAL : err->status;
}

/* Each of these fills `err` and evaluates to its status. */
#define error_set(err, status, ...) (error_format(err, status, 0, __VA_ARGS__), error_status(err))

/* A bad input file. The message starts "line N: ". */
#define error_at_line(err, line, ...)                                                              \
    (error_format(err, STATUS_BAD_FILE, line, __VA_ARGS__), error_status(err))

/* A failed system call. The status follows `code`, and its text ends the message. */
#define error_errno(err, code, ...) (error_format_errno(err, code, __VA_ARGS__), error_status(err))

#define error_no_memory(err) error_set(err, STATUS_NO_MEMORY, "out of memory")

/* Puts "CONTEXT: " before the message of an error that is already set. */
#define error_context(err, ...) (error_format_context(err, __VA_ARGS__), error_status(err))
