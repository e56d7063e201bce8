/* Growing a buffer, and writing and reading the varints and strings of stored records. */
#include "base/bytes.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void bytes_close(struct bytes *bytes)
{
    assert(!bytes->grow);
    free(bytes->data);
    *bytes = (struct bytes){0};
}

static bool grow_on_heap(struct bytes *bytes, size_t capacity)
{
    char *data = realloc(bytes->data, capacity);
    if (!data)
        return false;
    bytes->data = data;
    bytes->capacity = capacity;
    return true;
}

bool bytes_grow(struct bytes *bytes, size_t extra)
{
    if (bytes->failed || extra > SIZE_MAX / 4) {
        bytes->failed = true;
        return false;
    }
    size_t capacity = bytes->size + extra + 256;
    if (capacity < 2 * bytes->capacity)
        capacity = 2 * bytes->capacity;
    bool grew = bytes->grow ? bytes->grow(bytes, capacity) : grow_on_heap(bytes, capacity);
    bytes->failed = !grew;
    return grew;
}

void bytes_put_varint(struct bytes *bytes, uint64_t value)
{
    char digits[10];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7)
        digits[count++] = (char)(value | 0x80);
    digits[count++] = (char)value;
    bytes_put(bytes, digits, count);
}

void bytes_put_string(struct bytes *bytes, struct view string)
{
    bytes_put_varint(bytes, string.size);
    bytes_put_view(bytes, string);
    bytes_put_char(bytes, '\0');
}

void bytes_printf(struct bytes *bytes, const char *format, ...)
{
    for (size_t room = 128;;) {
        char *end = bytes_reserve(bytes, room);
        if (!end)
            return;
        va_list args;
        va_start(args, format);
        size_t size = (size_t)vsnprintf(end, room, format, args);
        va_end(args);
        if (size < room) {
            bytes->size += size;
            return;
        }
        room = size == SIZE_MAX ? size : size + 1;
    }
}

void reader_copy(struct reader *reader, void *out, size_t size)
{
    struct view taken = reader_take(reader, size);
    if (taken.size)
        memcpy(out, taken.data, size);
    else if (size)
        memset(out, 0, size);
}

uint64_t reader_u64(struct reader *reader)
{
    uint64_t value;
    reader_copy(reader, &value, sizeof value);
    return value;
}

uint64_t reader_varint(struct reader *reader)
{
    uint64_t value = 0;
    for (size_t i = 0; !reader->failed && i < 10 && i < reader->rest.size; i++) {
        unsigned char digit = (unsigned char)reader->rest.data[i];
        value |= (uint64_t)(digit & 0x7F) << 7 * i;
        if (digit < 0x80) {
            reader->rest = view_after(reader->rest, i + 1);
            return value;
        }
    }
    reader->failed = true;
    return 0;
}

struct view reader_string(struct reader *reader)
{
    struct view string = reader_take(reader, reader_varint(reader));
    if (reader_take(reader, 1).data[0] != '\0')
        reader->failed = true;
    return reader->failed ? view_of("") : string;
}

enum status reader_status(const struct reader *reader, const char *what, struct error *err)
{
    if (reader->failed)
        return error_set(err, STATUS_DAMAGED, "%s is damaged: it cannot be decoded", what);
    return STATUS_OK;
}
