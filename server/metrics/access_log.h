/* A line for each request. A thread of its own writes them, so a slow disk or a full pipe costs
 * lines and holds up no request. */
#pragma once

#include "base/error.h"
#include "base/view.h"

/* What became of a request. */
struct access_record {
    const char *client, *method, *path;
    struct view query;
    const char *route; /* its pattern, or NULL */
    unsigned code;
    uint64_t received, sent; /* bytes of the bodies */
    uint64_t microseconds;
};

/* Any thread may use it. */
struct access_log;

/* Appends to a file, or with "-" to the standard output. Block signals first. Borrows `path`. */
enum status access_log_open(const char *path, bool as_json, struct access_log **log,
                            struct error *err);

/* Has the file opened again by its name, as after it was rotated. Accepts NULL. */
void access_log_reopen(struct access_log *log);

/* Writes what waits, unless that takes seconds. Accepts NULL. */
void access_log_close(struct access_log *log);

/* Only copies the line into memory. */
void access_log_add(struct access_log *log, const struct access_record *record);

/* How many lines were lost. Accepts NULL. */
uint64_t access_log_losses(struct access_log *log);
