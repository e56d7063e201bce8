/* The URLs of named things, escaped so that the router reads the same name back. They are made in
 * `arena`, and are NULL if memory runs out. */
#pragma once

#include "base/arena.h"

const char *url_of_model(struct arena *arena, struct view model);
const char *url_of_tensor(struct arena *arena, struct view model, struct view tensor);
const char *url_of_trajectory(struct arena *arena, struct view trajectory);
const char *url_of_cache(struct arena *arena, struct view cache);
