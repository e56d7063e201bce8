/* The content codings: which one a client takes, and compressing with it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/view.h"

#include <zlib.h>
#include <zstd.h>

enum content_coding { CONTENT_CODING_NONE, CONTENT_CODING_ZSTD, CONTENT_CODING_GZIP };

/* The best that an Accept-Encoding header, which may be NULL, asks for. */
enum content_coding content_coding_choose(const char *accepted);
const char *content_coding_name(enum content_coding encoding);

/* The tag of a stream in this coding, from that of its plain bytes. NULL if memory runs out. */
const char *content_coding_tag(enum content_coding encoding, const char *tag, struct arena *arena);

/* No compressor allocates more. */
enum { COMPRESSOR_BYTES = 1 << 20 };

/* Must not move once it is open. */
struct compressor {
    ZSTD_CCtx *zstd;
    z_stream gzip;
    bool ended; /* the last byte is out */
};

/* `size` is that of the whole input, or UINT64_MAX. Close it either way. */
enum status compressor_open(enum content_coding encoding, uint64_t size,
                            struct compressor *compressor, struct error *err);
void compressor_close(struct compressor *compressor);

/* Takes what it can from `input`, and lowers `*size` to the bytes written. From the last input on,
 * pass `is_last` until it has ended. */
enum status compressor_step(struct compressor *compressor, struct view *input, bool is_last,
                            char *out, size_t *size, struct error *err);
