/* What an accepted job was asked to do, as the catalog keeps it until the job ends. Unlike a spec,
 * it holds no absolute path and no version, so any later server can run it. */
#pragma once

#include "store/core/store.h"
#include "store/ingest/job_spec.h"

/* Takes the places, the options, and the upload's path and name from `spec`. */
void job_request_encode(const struct job_spec *spec, struct bytes *out);

/* Fills those in from the stored request of `spec->job`, with the places in `spec->folders`. They
 * lie in `arena`. */
enum status job_request_load(const struct store *store, struct arena *arena, struct job_spec *spec,
                             struct error *err);
