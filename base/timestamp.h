/* Moments of the calendar, as milliseconds since 1970. To time something, use clock.h. */
#pragma once

#include "base/document.h"

uint64_t timestamp_now(void);

/* In UTC, as RFC 3339 writes it. 0 gives null. */
json_t *timestamp_to_json(uint64_t ms);
