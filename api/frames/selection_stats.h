/* The statistics of a selection from the store, from a trajectory or from a dataset. */
#pragma once

#include "server/router.h"

handler_fn get_frame_stats;
