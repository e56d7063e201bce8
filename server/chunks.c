#include "server/chunks.h"

#include "base/hash.h"

enum { MAX_OVERHEAD = 8 * 1024, MAX_DIGITS = 16 };

static bool take_size_byte(struct chunks *chunks, char c)
{
    int digit = hex_digit_value(c);
    if (chunks->in_extension)
        return true;
    if (digit < 0)
        return (chunks->in_extension = chunks->line_bytes && (c == ';' || c == ' ' || c == '\t'));
    chunks->left = chunks->left << 4 | (uint64_t)digit;
    return chunks->line_bytes < MAX_DIGITS;
}

static bool end_line(struct chunks *chunks)
{
    bool is_blank = !chunks->line_bytes;
    chunks->line_bytes = 0;
    chunks->after_cr = chunks->in_extension = false;
    switch (chunks->part) {
    case CHUNK_SIZE:
        chunks->part = chunks->left ? CHUNK_DATA : CHUNK_TRAILER;
        return !is_blank;
    case CHUNK_END:
        chunks->part = CHUNK_SIZE;
        return true;
    default:
        chunks->part = is_blank ? CHUNKS_ENDED : CHUNK_TRAILER;
        return true;
    }
}

/* Only CR LF ends a line here: a proxy that took a lone LF otherwise would see another request. */
static bool take_byte(struct chunks *chunks, char c)
{
    if (chunks->after_cr || c == '\n')
        return chunks->after_cr && c == '\n' && end_line(chunks);
    chunks->after_cr = c == '\r';
    if (chunks->after_cr)
        return true;
    bool fits = chunks->part == CHUNK_SIZE ? take_size_byte(chunks, c) : chunks->part != CHUNK_END;
    chunks->line_bytes++;
    return fits;
}

enum status chunks_decode(struct chunks *chunks, struct view *input, struct view *data,
                          struct error *err)
{
    *data = (struct view){0};
    while (input->size && chunks->part != CHUNK_DATA && chunks->part != CHUNKS_ENDED) {
        if (!take_byte(chunks, input->data[0]))
            return error_set(err, STATUS_BAD_REQUEST,
                             "the chunked body is malformed; each chunk is its size in hex, CR LF, "
                             "that many bytes, and CR LF");
        if (++chunks->overhead > MAX_OVERHEAD)
            return error_set(err, STATUS_TOO_LARGE,
                             "a chunk's extensions or the trailers pass %d bytes; leave them out",
                             MAX_OVERHEAD);
        *input = view_after(*input, 1);
    }
    if (chunks->part != CHUNK_DATA)
        return STATUS_OK;
    *data = (struct view){input->data, input->size < chunks->left ? input->size : chunks->left};
    *input = view_after(*input, data->size);
    chunks->left -= data->size;
    chunks->overhead = 0;
    chunks->part = chunks->left ? CHUNK_DATA : CHUNK_END;
    return STATUS_OK;
}
