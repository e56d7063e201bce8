/* Percent-encoding. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

enum url_part { URL_PATH, URL_QUERY /* where '+' is a space */ };

/* Replaces `*text` with its decoded copy, which a NUL follows. */
enum status escape_decode(struct view *text, enum url_part part, struct arena *arena,
                          struct error *err);

/* Appends `text` with all but letters, digits and "-._~" escaped. */
void escape_encode(struct view text, struct bytes *out);
