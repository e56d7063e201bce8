/* A server's parts, for the files of this folder. */
#pragma once

#include "server/daemon/connections.h"
#include "server/daemon/loops.h"
#include "server/daemon/workers.h"
#include "server/request_metrics.h"
#include "server/request_state.h"

struct server {
    struct request_environment environment; /* first, so that a request can find the rest */
    struct loops loops;
    struct connections connections;
    struct workers workers;
    struct route_counts *route_counts;
    atomic_bool is_draining;
};
