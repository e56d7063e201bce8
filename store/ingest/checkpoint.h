/* Tells a sharded checkpoint that is being overwritten from one that is complete.
 *
 *   registered --a shard's size or modification time changes--> waiting
 *   waiting    --the index is written after the last changed shard--> registered
 *   waiting    --all shards have changed, and two scans in a row find them the same--> registered
 *   waiting    --it is ingested by request--> registered
 *
 * This holds across a move of its folder, except that a registered model follows at once to a
 * folder in which all shards differ. */
#pragma once

#include "store/ingest/ingest_plan.h"

/* For a scan's task of an index, whose record `source` has its entry. `*waits_for` is NULL if the
 * model may be taken, and else a message in the plan's arena. */
enum status checkpoint_judge(struct ingest_plan *plan, struct txn *txn,
                             const struct ingest_task *task, const struct source *source,
                             const char **waits_for, struct error *err);

/* STATUS_CONFLICT if a shard has been written since the task was planned. */
enum status checkpoint_check_unchanged(const struct ingest_task *task, struct error *err);
