/* Selections of frames, from the whole store, from one trajectory or from a dataset. */
#pragma once

#include "server/router.h"

handler_fn list_frames, list_trajectory_frames, list_dataset_frames;
