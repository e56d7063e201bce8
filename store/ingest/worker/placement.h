/* Catches a job whose rank 0 was started away from the store, where it would make a second one. */
#pragma once

#include "store/ingest/worker/comm.h"

/* Collective. Fails if the leader has no store at its `path` and another host has one there. */
enum status placement_check(const struct comm *comm, const char *path, struct error *err);
