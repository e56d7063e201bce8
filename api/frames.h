/* One frame, by its place or by its hash. */
#pragma once

#include "server/router.h"

handler_fn get_frame, get_frame_by_hash;
