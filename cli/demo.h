/* `slabd demo`: a small sharded model and a few trajectories, the same on every machine. */
#pragma once

#include "base/bytes.h"

/* Each of these appends the contents of one file. */
void demo_model_config(struct bytes *out);
void demo_model_index(struct bytes *out);
void demo_model_first_shard(struct bytes *out);
void demo_model_second_shard(struct bytes *out);
void demo_run_md(struct bytes *out);
void demo_run_neb(struct bytes *out);
void demo_run_relax(struct bytes *out);

#define DEMO_FIRST_SHARD "model-00001-of-00002.safetensors"
#define DEMO_SECOND_SHARD "model-00002-of-00002.safetensors"

/* Roughly normal, with mean 0 and deviation 1. It calls nothing in libm, whose results vary. */
static inline double demo_noise(uint64_t *state)
{
    double sum = 0;
    for (int i = 0; i < 12; i++) {
        *state = *state * 6364136223846793005 + 1442695040888963407;
        sum += (double)(*state >> 11) * 0x1p-53;
    }
    return sum - 6;
}
