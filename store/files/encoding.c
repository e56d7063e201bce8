/* Recognises UTF-16 and CR line ends, and converts such text to UTF-8 with LF and back. iconv
 * does the UTF-16. */
#include "store/files/encoding.h"

#include <errno.h>

enum { MARK = 0xFEFF, TELLING_UNITS = 4 };

static unsigned unit_at(struct view text, size_t index, unsigned encoding)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (!encoding)
        return bytes[index];
    size_t high = encoding == ENCODING_UTF16_LE;
    return (unsigned)bytes[2 * index + high] << 8 | bytes[2 * index + 1 - high];
}

/* A byte-order mark or Latin-1 characters, and no NUL, which binary data and UTF-32 would have. */
static bool is_utf16(struct view start, unsigned encoding)
{
    if (start.size / 2 < TELLING_UNITS)
        return false;
    bool is_marked = unit_at(start, 0, encoding) == MARK;
    for (size_t i = 0; i < TELLING_UNITS; i++)
        if (!unit_at(start, i, encoding) || (!is_marked && unit_at(start, i, encoding) > 0xFF))
            return false;
    return true;
}

unsigned encoding_of(struct view start)
{
    start.size = start.size < ENCODING_SNIFF_BYTES ? start.size : ENCODING_SNIFF_BYTES;
    unsigned encoding = 0;
    if (is_utf16(start, ENCODING_UTF16_LE))
        encoding = ENCODING_UTF16_LE;
    else if (is_utf16(start, ENCODING_UTF16_BE))
        encoding = ENCODING_UTF16_BE;
    /* The first line's ending decides. A CR that is last may be the start of a CRLF. */
    size_t count = encoding ? start.size / 2 : start.size;
    bool has_cr = false;
    for (size_t i = 0; i < count; i++) {
        unsigned unit = unit_at(start, i, encoding);
        if (!unit || unit == '\n')
            return encoding;
        has_cr |= unit == '\r' && i + 1 < count;
    }
    return encoding | (has_cr ? ENCODING_CR : 0);
}

void recoder_close(struct recoder *recoder)
{
    if (recoder->is_open)
        iconv_close(recoder->converter);
    recoder->is_open = false;
    bytes_close(&recoder->pending);
}

static enum status open_converter(struct recoder *recoder, struct error *err)
{
    const char *name = recoder->encoding & ENCODING_UTF16_LE ? "UTF-16LE" : "UTF-16BE";
    recoder->converter = recoder->restores ? iconv_open(name, "UTF-8") : iconv_open("UTF-8", name);
    recoder->is_open = (intptr_t)recoder->converter != -1;
    return recoder->is_open ? STATUS_OK : error_errno(err, errno, "cannot convert %s text", name);
}

static enum status convert_pending(struct recoder *recoder, struct bytes *out, struct error *err)
{
    struct bytes *pending = &recoder->pending;
    if (!(recoder->encoding & ~ENCODING_CR)) {
        bytes_put_view(out, bytes_view(pending));
        pending->size = 0;
        return bytes_status(out, err);
    }
    if (!recoder->is_open)
        TRY(open_converter(recoder, err));
    size_t room = 2 * pending->size;
    char *from = pending->data, *to = bytes_reserve(out, room);
    if (!to)
        return error_no_memory(err);
    if (iconv(recoder->converter, &from, &pending->size, &to, &room) == SIZE_MAX && errno != EINVAL)
        return error_set(
            err, STATUS_BAD_FILE,
            "the file starts as UTF-16 text, but has bytes that are not; save it again "
            "as UTF-8");
    out->size = (size_t)(to - out->data);
    memmove(pending->data, from, pending->size);
    return STATUS_OK;
}

static void replace(struct bytes *text, size_t start, char from, char to)
{
    for (size_t i = start; i < text->size; i++)
        if (text->data[i] == from)
            text->data[i] = to;
}

enum status recoder_convert(struct recoder *recoder, struct view text, struct bytes *out,
                            struct error *err)
{
    bool has_cr = recoder->encoding & ENCODING_CR;
    size_t start = out->size;
    if (!text.size)
        return STATUS_OK;
    bytes_put_view(&recoder->pending, text);
    if (recoder->pending.failed || !recoder->pending.data)
        return error_no_memory(err);
    if (has_cr && recoder->restores)
        replace(&recoder->pending, 0, '\n', '\r');
    TRY(convert_pending(recoder, out, err));
    if (!has_cr || recoder->restores)
        return STATUS_OK;
    if (memchr(out->data + start, '\n', out->size - start))
        return error_set(
            err, STATUS_BAD_FILE,
            "some lines end in CR alone and some in LF; convert them all to LF, as with "
            "tr '\\r' '\\n'");
    replace(out, start, '\r', '\n');
    return STATUS_OK;
}
