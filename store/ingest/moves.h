/* Recognises the files of a data folder that has moved.
 *
 * A record is **away** if no folder of the job has its file at its relative path. A file with no
 * record of its own continues one that is away and has the same relative path, if
 *
 *   - their folders were given by the same path or the same name, or
 *   - the file holds what the record's entry holds, or
 *   - it is a model in a folder that is served. */
#pragma once

#include "store/ingest/ingest_plan.h"

/* The records that are away. It borrows a plan and a snapshot, and reads them at its first use. */
struct moves {
    struct ingest_plan *plan;
    struct txn *txn;
    bool is_loaded;
    struct bytes records; /* sorted by relative path */
};

void moves_close(struct moves *moves);

/* Sets the task's `moved_from`, if it continues a record; each is given out once. If only reading
 * the file can tell, which is so for a deleted trajectory, it sets `deleted`. */
enum status moves_find(struct moves *moves, struct ingest_task *task, struct error *err);

/* Whether moves_find() has given out this record. */
bool moves_has_taken(const struct moves *moves, const struct source *source);

/* The absolute path that a record's file would have in the job's folder that was given as its own
 * was, or the record's own path if there is none. NULL if memory runs out. */
const char *moves_expected_path(struct ingest_plan *plan, const struct source *source);

/* Whether the task's files are those that made the record's entry, by size and modification time,
 * or else by the bytes of the files that are left at the record's path. */
bool moves_has_same_files(struct ingest_plan *plan, const struct ingest_task *task,
                          const struct source *source);

/* Notes the raw regions that lie in a folder which a served one has replaced. */
enum status moves_note_regions(struct ingest_plan *plan, struct txn *txn, struct error *err);
