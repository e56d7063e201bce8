/* An upload with if_exists=append. It is staged as a trajectory of its own, and its groups are then
 * moved behind those of the stored one:
 *
 *     stored  | group | gr |                      the last stored group, and the first staged one
 *     staged               | oup | group | g |    if both fit in one, are encoded again as the
 *     after   | group | joint    | group | g |    joint. So small appends make full groups. */
#pragma once

#include "store/ingest/ingest_plan.h"
#include "store/records/upload.h"

/* STATUS_CONFLICT if the options or the first bytes show that it cannot be appended to this name.
 * Whether the file is any good is left to its job. */
enum status append_check(const struct store *store, const struct upload *upload, const char *name,
                         const struct ingest_options *options, struct error *err);

/* Before the upload is read: gives its task the options of the stored trajectory, if there is one,
 * and sets `is_append`. */
enum status append_plan(struct ingest_plan *plan, struct txn *txn, struct ingest_task *task,
                        struct error *err);

/* Turns the fault of an upload that lacks a label of the stored trajectory into a conflict. */
void append_explain(const struct ingest_task *task, struct error *fault);

/* After it is read: checks that it reads as the stored frames do, and puts the joint on disk. */
enum status append_prepare(struct ingest_plan *plan, struct ingest_task *task, struct error *err);

/* STATUS_CONFLICT if the trajectory has been deleted since. */
enum status append_decide(struct txn *txn, const struct ingest_task *task, struct error *err);

/* Afterwards the task's trajectory has the new version. */
enum status append_publish(const struct store *store, struct txn *txn, struct ingest_task *task,
                           struct error *err);
