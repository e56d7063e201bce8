/* The first step for a batch: ranks inflate and scan its files. */
#pragma once

#include "store/ingest/worker/batch.h"

/* Collective. Afterwards every rank knows each input's pieces, and its fault if it has one. */
enum status survey_batch(const struct worker *worker, struct batch *batch, struct error *err);
