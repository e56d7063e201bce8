/* What a user should know about a file that was accepted. */
#pragma once

#include "base/json_write.h"

enum { MAX_WARNINGS = 16 };

/* A list is a `struct bytes` holding NUL-ended messages, so it is stored and sent as it is.
 * A repeated message, and any after the first MAX_WARNINGS, is dropped. */
void warnings_add(struct bytes *list, const char *format, ...) PRINTF_LIKE(2, 3);

/* Takes the next message off a list; NULL at the end. */
const char *warnings_next(struct view *list);

/* Writes a list as the member "warnings". */
void warnings_write(struct view list, struct json_writer *json);
