/* The part of a job that only rank 0 does: it holds the store's lock, makes the plan, and writes
 * the catalog. Nothing here is collective. */
#pragma once

#include "store/frames/catalog/hash_index.h"
#include "store/ingest/worker/exchange.h"

enum { BATCH_FILES = 2048 };

struct leader {
    const struct store *store;
    int owner;
    int lock;
    struct job job;
    struct ingest_plan plan;
    struct hash_index_writer hashes;
    size_t next_task;
    struct ingest_task *members[BATCH_FILES]; /* the task behind each input of the current batch */
};

/* Makes the job unless the spec names one, waits for the store's lock, plans, and stages the
 * models. It borrows `spec`. Close it either way. */
enum status leader_open(const struct store *store, const struct job_spec *spec, uint64_t ranks,
                        struct leader *leader, struct error *err);

/* Sweeps away all that the job has not published, and releases the lock. */
void leader_close(struct leader *leader);

/* Lists the next batch. The listing stays empty when no trajectory is left. */
enum status leader_list_batch(struct leader *leader, struct bytes *listing, struct error *err);

/* Puts a round's groups in the catalog, under ids that no name points to yet, and saves the job's
 * progress. `details` are those of all ranks, in the order of the offers. */
enum status leader_record_round(struct leader *leader, const struct input_batch *batch,
                                const struct exchange *exchange, struct view details,
                                struct error *err);

/* Takes over what became of each input, and removes the inflated files. */
enum status leader_end_batch(struct leader *leader, const struct input_batch *batch,
                             struct error *err);

enum status leader_publish(struct leader *leader, struct error *err);
