/* The second step for a batch: each rank parses and encodes one run of its pieces. */
#pragma once

#include "store/frames/codec/group.h"
#include "store/ingest/worker/input_batch.h"

/* A group that a rank has encoded. Plain data. */
struct group_offer {
    struct group_ref ref;
    uint64_t input;
    uint64_t stored_bytes;
    uint64_t columns_bytes;
    uint64_t rank;
};

/* What a rank makes in one round. The first three have a part for each group, in one order. */
struct encoded_round {
    struct bytes offers;  /* struct group_offer */
    struct bytes groups;  /* the stored form */
    struct bytes details; /* the columns, then the hash of each frame */
    struct bytes faults;
};

struct encode_step {
    const struct worker *worker;
    const struct input_batch *batch;
    struct bytes assigned; /* the pieces, in order */
    size_t next;
    struct group_encoder *encoder;
    struct bytes text;
    size_t open_input;
    int fd;
};

/* Works out this rank's pieces, so that all ranks get about as many bytes. Close it either way. */
enum status encode_step_open(const struct worker *worker, const struct input_batch *batch,
                             struct encode_step *step, struct error *err);
void encode_step_close(struct encode_step *step);

bool encode_step_is_done(const struct encode_step *step);

/* Encodes the next round's pieces, in place of what `encoded` held. A failure shows in its buffers.
 */
void encode_step_next_round(struct encode_step *step, struct encoded_round *encoded);
void encoded_round_close(struct encoded_round *encoded);
