/* GET /metrics. */
#pragma once

#include "server/router.h"

handler_fn get_metrics;
