/* POST and PUT /v1/ingest. */
#pragma once

#include "server/router.h"

/* With `name=`, the body is a file, and goes to the store as it arrives. */
open_sink_fn open_upload;
handler_fn post_ingest;
