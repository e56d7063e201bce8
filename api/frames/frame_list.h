/* Selections of frames, from the whole store or from one trajectory. */
#pragma once

#include "server/router.h"

handler_fn list_frames, list_trajectory_frames;
