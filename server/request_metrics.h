/* The counts and durations of requests, by route. */
#pragma once

#include "server/router.h"

/* Any thread may use it. */
struct route_counts;

/* NULL if memory runs out. The caller frees it with free(). */
struct route_counts *request_metrics_open(const struct router *router);

/* Counts a request that has ended, and gives it a line in the access log. */
void request_metrics_add(struct route_counts *routes, const struct request *req,
                         const char *client);

void request_metrics_put(struct route_counts *routes, const struct router *router,
                         struct bytes *out);
