/* Makes a dataset of a list of frames. */
#pragma once

#include "store/frames/catalog/dataset.h"
#include "store/frames/select/place_walk.h"

/* The most memory that it takes for each frame, apart from its walk's. */
enum { FREEZE_BYTES_PER_FRAME = 16 };

/* A zeroed one can be closed. */
struct freeze {
    struct place_walk walk;
    struct dataset_draft draft;
    uint64_t frames;
};

/* The frames are those of `snapshot`, which must stay open until they are committed. No frames is
 * STATUS_BAD_REQUEST, and more than DATASET_MAX_FRAMES is STATUS_TOO_LARGE. */
enum status freeze_open(struct freeze *freeze, struct txn *snapshot, uint64_t most_frames,
                        struct error *err);
void freeze_close(struct freeze *freeze);

/* Adds frames at the end. */
void freeze_add(struct freeze *freeze, const struct frame_place *places, size_t count);

/* Sets the dataset's digest, counts and `frozen_at`. dataset_publish() can then take the draft. */
enum status freeze_finish(struct freeze *freeze, struct cancel_check cancel,
                          struct dataset *dataset, struct error *err);
