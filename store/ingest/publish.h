/* The last step of a job: it makes the files visible and records the result. That is one
 * transaction, or one for every 512 files of a job that is not atomic. */
#pragma once

#include "store/ingest/ingest_plan.h"

/* Fails each trajectory whose file changed while it was read, then commits. The groups must be on
 * disk already. Fills in the job's counts and state. STATUS_CANCELLED, with nothing more published,
 * if the job has been ended from outside. */
enum status publish_plan(const struct store *store, struct ingest_plan *plan, struct job *job,
                         struct error *err);
