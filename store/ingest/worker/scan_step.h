/* The first step for a batch: ranks inflate and scan its files. */
#pragma once

#include "store/ingest/worker/input_batch.h"

/* Collective. Afterwards every rank knows each input's pieces, and its fault if it has one. */
enum status scan_step_run(const struct worker *worker, struct input_batch *batch,
                          struct error *err);
