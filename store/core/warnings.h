/* What a user should know about a file that was accepted. */
#pragma once

#include "base/document.h"

enum { MAX_WARNINGS = 16 };

/* A list is a `struct bytes` holding NUL-ended messages, so it is stored and sent as it is.
 * A repeated message, and any after the first MAX_WARNINGS, is dropped. */
void warnings_add(struct bytes *list, const char *format, ...) PRINTF_LIKE(2, 3);

/* Takes the next message off a list; NULL at the end. */
const char *warnings_next(struct view *list);

/* A list as a JSON array, or NULL if memory runs out. */
json_t *warnings_to_json(struct view list);
