/* What a job or a scan records of files that it does not read: that they are gone, have moved, or
 * are being written. */
#pragma once

#include "store/ingest/ingest_plan.h"

/* Writes the plan's notes on files and on raw regions, in transactions of its own. It needs neither
 * a job nor the store's lock. */
enum status notes_write(const struct ingest_plan *plan, struct error *err);

/* Makes the record at `path` that of the task's file as it is, and keeps its name and options. */
enum status notes_update_source(struct txn *txn, const struct ingest_task *task, const char *path,
                                struct error *err);

/* Drops the models, and marks or prunes the trajectories, whose files the plan lists as lost. */
enum status notes_drop_lost_files(struct txn *txn, const struct ingest_plan *plan,
                                  struct error *err);

/* Sets the fields of a record that say where the task's file lies and what it looks like. */
void notes_describe_file(const struct ingest_task *task, struct source *source);
