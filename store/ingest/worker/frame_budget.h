/* How large a frame the ranks have memory for. It must be known beforehand, since a process that
 * passes its container's limit is killed, and the whole job with it. */
#pragma once

#include "store/ingest/worker/comm.h"

/* Collective. The most bytes of text in one frame, for the rank that has the least memory. */
uint64_t frame_budget(const struct comm *comm);
