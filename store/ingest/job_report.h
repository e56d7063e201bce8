/* A job as its users see it, the same from the server and from slabd-ingest. */
#pragma once

#include "base/json_write.h"
#include "store/ingest/job.h"

#include <stdio.h>

extern const char *const FILE_STATUS_NAMES[FILE_STATUSES];

/* Writes the job's object, with its first 1,000 files if `store` is not NULL. */
enum status job_report(const struct store *store, const struct job *job, struct json_writer *json,
                       struct error *err);
void job_report_file(const struct job_file *file, struct json_writer *json);

/* A few lines for an operator: what an ended job did, and what it refused and why. */
void job_report_lines(const struct store *store, const struct job *job, FILE *out);

const char *job_state_name(enum job_state state);
