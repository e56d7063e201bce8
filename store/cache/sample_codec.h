/* Compresses samples with zstd, keeping a few contexts between calls. Any thread may use it. */
#pragma once

#include "base/bytes.h"

#include <stdatomic.h>

enum { SAMPLE_MAX_BYTES = 64 << 20, SAMPLE_CODEC_IDLE_CONTEXTS = 8 };

/* A zeroed one is ready. */
struct sample_codec {
    void *_Atomic compressors[SAMPLE_CODEC_IDLE_CONTEXTS];
    void *_Atomic decompressors[SAMPLE_CODEC_IDLE_CONTEXTS];
};

void sample_codec_close(struct sample_codec *codec);

/* Appends one zstd frame with its size and a checksum. */
enum status sample_codec_compress(struct sample_codec *codec, struct view sample, struct bytes *out,
                                  struct error *err);

/* Appends the sample. If `out` cannot grow, that shows only in `out`. */
enum status sample_codec_decompress(struct sample_codec *codec, struct view packed,
                                    struct bytes *out, struct error *err);
