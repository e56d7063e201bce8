/* The last step of a job: one transaction that makes its files visible and records its result. */
#pragma once

#include "store/ingest/plan.h"

/* Fails each trajectory whose file changed while it was read, then commits. The groups must be on
 * disk already. Fills in the job's counts and state. STATUS_CANCELLED, with nothing published, if
 * the job has been ended from outside. */
enum status publish_plan(const struct store *store, struct plan *plan, struct job *job,
                         struct error *err);

/* Only drops the models, and marks the trajectories, whose files are gone. This needs no job. */
enum status publish_departures(const struct store *store, const struct plan *plan,
                               struct error *err);
