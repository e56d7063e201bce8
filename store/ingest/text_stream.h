/* Reads a file from its start as text, whether it is plain, gzip or zstd. */
#pragma once

#include "base/bytes.h"

struct text_stream;

enum status text_is_compressed(int fd, uint64_t size, bool *compressed, struct error *err);

/* Reads the first `size` bytes of `fd`, which it borrows. */
enum status text_stream_open(int fd, uint64_t size, struct text_stream **stream, struct error *err);
void text_stream_close(struct text_stream *stream);

/* Replaces the contents of `text` with the next `size` bytes, or fewer at the end. */
enum status text_stream_read(struct text_stream *stream, size_t size, struct bytes *text,
                             struct error *err);

/* At the end: whether compressed data stopped in the middle. */
bool text_stream_was_cut(const struct text_stream *stream);

/* How much of the file has been used. */
uint64_t text_stream_offset(const struct text_stream *stream);
