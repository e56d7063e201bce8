/* The routes that describe the service itself. */
#pragma once

#include "server/router.h"

handler_fn get_openapi, get_openapi_json, get_health, get_readiness;
