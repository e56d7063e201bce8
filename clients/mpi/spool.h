/* Text from all ranks, which the leader gathers into an upload in the store. */
#pragma once

#include "store/ingest/worker/comm.h"
#include "store/records/upload.h"

enum { SPOOL_CHUNK_BYTES = 1 << 20 };

/* Borrows the first two. It is empty while the upload's descriptor is negative. */
struct spool {
    const struct comm *comm;
    const char *store;
    struct upload upload;
    uint64_t size;
};

/* Gives a rank's text part by part, and then an empty part. A part lasts until the next call. */
struct text_source {
    enum status (*next)(void *context, struct view *part, struct error *err);
    void *context;
};

/* Collective. Appends the text of each rank in turn, or on failure that of none. */
enum status spool_append(struct spool *spool, struct text_source source, struct error *err);

/* On the leader, before a job is given the upload. */
enum status spool_finish(struct spool *spool, struct error *err);

void spool_discard(struct spool *spool);
