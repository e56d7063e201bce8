/* A file, or an upload that replaces, whose trajectory may only have grown.
 *
 *     stored     | group | group | group | gr |
 *     the file   | group | group | group | group | gr |
 *                |<----- hashed only --->|<- parsed ->|
 *
 * The text is staged under a new id like any other, but the leading groups of a plain file that are
 * found unchanged are not parsed. Publishing then compares the frames. If the stored ones are the
 * start of the staged ones, the rest is moved under the stored id. Otherwise the staged id gets the
 * leading groups too, and replaces the stored one. */
#pragma once

#include "store/ingest/ingest_plan.h"

/* Sets the task's `resume` if its file starts with all but the last groups of its entry. */
enum status grown_file_plan(struct ingest_plan *plan, struct ingest_task *task, struct error *err);

/* For a task that was read from its `resume` on: counts the groups before that as its own. */
void grown_file_add_start(struct ingest_task *task);

/* Whether the staged text is that of `held`, even if appends have cut that into other groups. */
enum status grown_file_has_same_text(const struct store *store, struct txn *txn,
                                     const struct trajectory *held, const struct trajectory *staged,
                                     bool *is_same, struct error *err);

/* Publishes a task's trajectory as growth if it is that, and else under its own id. */
enum status grown_file_publish(const struct store *store, struct txn *txn, struct ingest_task *task,
                               struct error *err);
