/* The routes of a model's tensors. */
#pragma once

#include "server/router.h"

handler_fn list_tensors, get_tensor;
