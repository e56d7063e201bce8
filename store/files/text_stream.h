/* Reads a file from its start as text, whatever its compression and its encoding (see
 * store/files/compression.h and store/files/encoding.h). */
#pragma once

#include "base/bytes.h"

struct text_stream;

/* Whether the text can only be had through a stream, being compressed or in another encoding. */
enum status text_stream_is_needed(int fd, uint64_t size, bool *packed, struct error *err);

/* Reads the first `size` bytes of `fd`, which it borrows. */
enum status text_stream_open(int fd, uint64_t size, struct text_stream **stream, struct error *err);
void text_stream_close(struct text_stream *stream);

/* How far compressed data may grow; 0 is no limit. The ratio is of the text to the bytes used so
 * far, and only counts once the text is large: a small file of equal frames packs very well. */
struct inflation_limits {
    uint64_t most_bytes;
    unsigned most_ratio;
};

#define DEFAULT_INFLATED_GIB 256
#define DEFAULT_INFLATION 200

/* STATUS_TOO_LARGE if `made` bytes of text out of `used` bytes of a file are past the limits. */
enum status inflation_check(struct inflation_limits limits, uint64_t made, uint64_t used,
                            struct error *err);

/* Makes reads past these limits STATUS_TOO_LARGE. For a caller that reads to the end. */
void text_stream_limit(struct text_stream *stream, struct inflation_limits limits);

/* Replaces the contents of `text` with the next `size` bytes, or fewer at the end. */
enum status text_stream_read(struct text_stream *stream, size_t size, struct bytes *text,
                             struct error *err);

/* Known once the stream is open. */
unsigned text_stream_encoding(const struct text_stream *stream);

/* At the end: whether compressed data, or a UTF-16 character, stopped in the middle. */
bool text_stream_was_cut(const struct text_stream *stream);

/* How much of the file has been used. */
uint64_t text_stream_offset(const struct text_stream *stream);
