/* Prometheus's text format. */
#pragma once

#include "base/bytes.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void metrics_put_heading(struct bytes *out, const char *name, const char *type, const char *help);

/* Writes one metric without labels. It is a counter if its name ends in "_total", else a gauge. */
void metrics_put(struct bytes *out, const char *name, const char *help, uint64_t value);
