/* The content codings: which one a client takes, and compressing with it. */
#pragma once

#include "base/error.h"
#include "base/view.h"

#include <zlib.h>
#include <zstd.h>

enum encoding { ENCODING_NONE, ENCODING_ZSTD, ENCODING_GZIP };

/* The best that an Accept-Encoding header, which may be NULL, asks for. */
enum encoding encoding_choose(const char *accepted);
const char *encoding_name(enum encoding encoding);

/* No compressor allocates more. */
enum { COMPRESSOR_BYTES = 1 << 20 };

/* Must not move once it is open. */
struct compressor {
    ZSTD_CCtx *zstd;
    z_stream gzip;
    bool ended; /* the last byte is out */
};

/* `size` is that of the whole input, or UINT64_MAX. Close it either way. */
enum status compressor_open(enum encoding encoding, uint64_t size, struct compressor *compressor,
                            struct error *err);
void compressor_close(struct compressor *compressor);

/* Takes what it can from `input`, and lowers `*size` to the bytes written. From the last input on,
 * pass `is_last` until it has ended. */
enum status compressor_step(struct compressor *compressor, struct view *input, bool is_last,
                            char *out, size_t *size, struct error *err);
