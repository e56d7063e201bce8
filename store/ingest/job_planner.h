/* Works out what a job has to do, in three steps: discover.c finds the files, job_planner.c
 * compares them with what the catalog remembers, and naming.c names those that will be read. */
#pragma once

#include "store/ingest/ingest_plan.h"

/* Changes nothing in the store, and borrows `spec`. Close the plan either way. */
enum status job_planner_build(const struct store *store, const struct job_spec *spec,
                              struct ingest_plan *plan, struct error *err);
