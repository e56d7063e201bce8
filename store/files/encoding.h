/* Text that is UTF-16, or whose lines end in CR alone, is stored as UTF-8 with LF. Its encoding is
 * kept beside it, so that the file can be given back as it was. */
#pragma once

#include "base/bytes.h"

#include <iconv.h>

/* An encoding is a set of these; 0 is text that needs no change. */
enum { ENCODING_UTF16_LE = 1, ENCODING_UTF16_BE = 2, ENCODING_CR = 4 };

enum { ENCODING_SNIFF_BYTES = 4096 };

/* Judges by the first ENCODING_SNIFF_BYTES. Nothing else in slabd guesses at an encoding. */
unsigned encoding_of(struct view start);

/* Start one as `{.encoding = encoding}`, or with `.restores` to turn stored text back. */
struct recoder {
    unsigned encoding;
    bool restores;
    bool is_open;
    iconv_t converter;
    struct bytes pending; /* the start of a character that the input so far stops in */
};

void recoder_close(struct recoder *recoder);

/* Appends the next part of a text, which may be cut anywhere. STATUS_BAD_FILE if it could not be
 * restored exactly. */
enum status recoder_convert(struct recoder *recoder, struct view text, struct bytes *out,
                            struct error *err);
