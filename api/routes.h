/* What the server needs to serve the API. Its context must be a struct api. */
#pragma once

#include "server/router.h"

extern const struct router API_ROUTER;

unsigned api_code_of(enum status status);
