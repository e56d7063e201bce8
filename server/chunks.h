/* Decodes a chunked body, however it is cut up as it arrives. Trailers are passed over. */
#pragma once

#include "base/error.h"
#include "base/view.h"

/* A zeroed one is at the start of a body. */
struct chunks {
    enum { CHUNK_SIZE, CHUNK_DATA, CHUNK_END, CHUNK_TRAILER, CHUNKS_ENDED } part;
    uint64_t left;     /* of the chunk's data */
    size_t line_bytes; /* of the line so far, without its CR */
    size_t overhead;   /* bytes since the last data */
    bool in_extension;
    bool after_cr;
};

/* Consumes `input` up to the end of the next piece of `data`, or of the body. `data` is empty if
 * there was none. */
enum status chunks_decode(struct chunks *chunks, struct view *input, struct view *data,
                          struct error *err);
