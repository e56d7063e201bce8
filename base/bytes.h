/* A growing buffer, and a checked reader for what was written into one. Integers are stored
 * little-endian, except in keys, which must sort. */
#pragma once

#include "base/error.h"
#include "base/view.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "slabd needs a little-endian machine");

/* Owns its memory; a zeroed one is empty. When it cannot grow it sets `failed` and ignores later
 * writes, so a writer checks once, at the end, with bytes_status(). */
struct bytes {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
    /* Replaces realloc() when set: keeps the contents and makes room for `capacity` bytes in all.
     * Whoever sets it owns the memory, and bytes_close() must not be called. */
    bool (*grow)(struct bytes *bytes, size_t capacity);
};

void bytes_close(struct bytes *bytes);
bool bytes_grow(struct bytes *bytes, size_t extra);

/* Room for `extra` bytes after the end, which the caller may fill and add to `size`; or NULL. */
static inline char *bytes_reserve(struct bytes *bytes, size_t extra)
{
    if ((extra >= bytes->capacity - bytes->size || bytes->failed) && !bytes_grow(bytes, extra))
        return NULL;
    return bytes->data + bytes->size;
}

static inline void bytes_put(struct bytes *bytes, const void *data, size_t size)
{
    char *end = size ? bytes_reserve(bytes, size) : NULL;
    if (end) {
        memcpy(end, data, size);
        bytes->size += size;
    }
}

static inline void bytes_put_view(struct bytes *bytes, struct view view)
{
    bytes_put(bytes, view.data, view.size);
}

static inline void bytes_put_text(struct bytes *bytes, const char *text)
{
    bytes_put(bytes, text, strlen(text));
}

static inline void bytes_put_char(struct bytes *bytes, char c)
{
    bytes_put(bytes, &c, 1);
}

static inline void bytes_put_u64(struct bytes *bytes, uint64_t value)
{
    bytes_put(bytes, &value, sizeof value);
}

/* LEB128. */
void bytes_put_varint(struct bytes *bytes, uint64_t value);

/* A varint length, the bytes, and a NUL, so that a reader can use them as a C string in place. */
void bytes_put_string(struct bytes *bytes, struct view string);

void bytes_printf(struct bytes *bytes, const char *format, ...) PRINTF_LIKE(2, 3);

/* Empties it and forgets a failure, but keeps the memory. */
static inline void bytes_clear(struct bytes *bytes)
{
    bytes->size = 0;
    bytes->failed = false;
}

static inline void bytes_drop_first(struct bytes *bytes, size_t count)
{
    bytes->size -= count;
    if (count && bytes->size)
        memmove(bytes->data, bytes->data + count, bytes->size);
}

static inline struct view bytes_view(const struct bytes *bytes)
{
    return (struct view){bytes->data, bytes->size};
}

static inline enum status bytes_status(const struct bytes *bytes, struct error *err)
{
    return bytes->failed ? error_no_memory(err) : STATUS_OK;
}

/* A read past the end sets `failed` and gives zero or an empty string, so a caller checks once. */
struct reader {
    struct view rest;
    bool failed;
};

static inline struct view reader_take(struct reader *reader, size_t size)
{
    if (reader->failed || size > reader->rest.size) {
        reader->failed = true;
        return view_of("");
    }
    struct view taken = {reader->rest.data, size};
    reader->rest = view_after(reader->rest, size);
    return taken;
}

void reader_copy(struct reader *reader, void *out, size_t size);
uint64_t reader_u64(struct reader *reader);
uint64_t reader_varint(struct reader *reader);

/* The view's data ends in a NUL. */
struct view reader_string(struct reader *reader);

/* STATUS_DAMAGED, naming `what`, if a read failed. */
enum status reader_status(const struct reader *reader, const char *what, struct error *err);

static inline void big_endian_store(char *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out[i] = (char)(value >> 8 * (size - 1 - i));
}

static inline uint64_t big_endian_load(const char *in, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (unsigned char)in[i];
    return value;
}
