/* /v1/jobs. */
#pragma once

#include "server/router.h"
#include "store/records/job.h"

handler_fn list_jobs, get_job, list_job_files, cancel_job;

/* Answers with a job and its first files. */
enum status reply_job(struct request *req, unsigned code, const struct job *job, struct error *err);
