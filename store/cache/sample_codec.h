/* Compresses samples with zstd, keeping a few contexts between calls. Any thread may use it. */
#pragma once

#include "base/bytes.h"

#include <stdatomic.h>

enum { SAMPLE_MAX_BYTES = 64 << 20, PACKER_IDLE_CONTEXTS = 8 };

/* A zeroed one is ready. */
struct packer {
    void *_Atomic compressors[PACKER_IDLE_CONTEXTS];
    void *_Atomic decompressors[PACKER_IDLE_CONTEXTS];
};

void packer_close(struct packer *packer);

/* Appends one zstd frame with its size and a checksum. */
enum status packer_pack(struct packer *packer, struct view sample, struct bytes *out,
                        struct error *err);

/* Appends the sample. If `out` cannot grow, that shows only in `out`. */
enum status packer_unpack(struct packer *packer, struct view packed, struct bytes *out,
                          struct error *err);
