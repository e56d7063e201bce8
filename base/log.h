/* Lines for an operator to read. */
#pragma once

#include "base/bytes.h"

#include <stdio.h>

/* Appends `text` with control characters, and bytes that are not UTF-8, written as \xNN. So a name
 * from a user can neither start a line nor steer a terminal. */
void log_escape(struct view text, struct bytes *out);

/* Writes one whole line, escaped in that way and cut at a few KiB. A NULL `log` takes nothing. */
void log_line(FILE *log, const char *format, ...) PRINTF_LIKE(2, 3);
