/* A job as its users see it, the same from the server and from slabd-ingest. */
#pragma once

#include "base/document.h"
#include "store/records/job.h"

#include <stdio.h>

extern const char *const FILE_STATUS_NAMES[FILE_STATUSES];

/* `jobs_url` is where a server lists its jobs, without a final slash. A `json_t *` is a new
 * reference, or NULL if memory runs out. */
json_t *job_report_summary(const struct job *job, const char *jobs_url);
json_t *job_report_file(const struct job_file *file);

/* Appends the summary, with the job's first 1,000 files. */
enum status job_report_write(const struct store *store, const struct job *job, const char *jobs_url,
                             struct bytes *out, struct error *err);

/* A few lines for an operator: what an ended job did, and what it refused and why. */
void job_report_print(const struct store *store, const struct job *job, const char *jobs_url,
                      FILE *out);

const char *job_state_name(enum job_state state);
