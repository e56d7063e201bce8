/* The scan of one large plain file, shared among ranks. Each guesses where a frame starts in its
 * stretch, and the leader checks that the stretches meet and agree on how the file is read. */
#pragma once

#include "store/ingest/worker/input_batch.h"

/* Whether a rank that scanned this input alone would keep the others waiting. */
bool joint_scan_suits(const struct worker *worker, const struct input_file *input,
                      uint64_t batch_bytes);

/* Collective. If it sets `*done`, which is the same on all ranks, the leader's outline is what
 * frame_scan_file() would give. A file with anything amiss is left undone. Close the outline. */
enum status joint_scan(const struct worker *worker, const struct input_batch *batch, size_t index,
                       struct file_outline *outline, bool *done, struct error *err);
