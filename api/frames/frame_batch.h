/* POST /v1/frames/batch */
#pragma once

#include "server/router.h"

handler_fn post_frame_batch;
