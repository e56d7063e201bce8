/* Works out what a job has to do, in three steps: discover.c finds the files, job_planner.c
 * compares them with what the catalog remembers, and naming.c names those that will be read. */
#pragma once

#include "store/ingest/ingest_plan.h"

/* Writes only the plan's notes (see notes.h), and borrows `spec`. Close the plan either way. */
enum status job_planner_build(const struct store *store, const struct job_spec *spec,
                              struct ingest_plan *plan, struct error *err);

/* Whether a scan has any file to read. If it has none, this records all else that it found.
 * `*wants_rescan` says that a checkpoint will be taken if a further scan finds it the same. */
enum status job_planner_look(const struct store *store, const struct job_spec *spec,
                             bool *needs_job, bool *wants_rescan, struct skipped_files *skipped,
                             struct error *err);
