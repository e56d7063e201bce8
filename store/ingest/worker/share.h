/* A rank's share of a batch: one run of its pieces, which the rank parses and encodes. */
#pragma once

#include "store/frames/group.h"
#include "store/ingest/worker/batch.h"

/* A group that a rank has encoded. Plain data. */
struct offer {
    struct group_ref ref;
    uint64_t input;
    uint64_t stored_bytes;
    uint64_t columns_bytes;
    uint64_t rank;
};

/* What a rank makes in one round. The first three have a part for each group, in one order. */
struct harvest {
    struct bytes offers;  /* struct offer */
    struct bytes groups;  /* the stored form */
    struct bytes details; /* the columns, then the hash of each frame */
    struct bytes faults;
};

struct share {
    const struct worker *worker;
    const struct batch *batch;
    struct bytes assigned; /* the pieces, in order */
    size_t next;
    struct group_encoder *encoder;
    struct bytes text;
    size_t open_input;
    int fd;
};

/* Works out this rank's pieces, so that all ranks get about as many bytes. Close it either way. */
enum status share_open(const struct worker *worker, const struct batch *batch, struct share *share,
                       struct error *err);
void share_close(struct share *share);

bool share_is_done(const struct share *share);

/* Replaces the harvest with that of the next round's pieces. A failure shows in its buffers. */
void share_encode_round(struct share *share, struct harvest *harvest);
void harvest_close(struct harvest *harvest);
