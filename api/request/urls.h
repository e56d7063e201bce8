/* The URLs of named things, escaped so that the router reads the same name back. They are made in
 * `arena`, and are NULL if memory runs out. */
#pragma once

#include "server/router.h"

/* How names that hold slashes are read from a URL, and so how they are written into one. */
enum { URL_PLACEHOLDER_COUNT = 6 };
extern const struct placeholder_rule URL_PLACEHOLDERS[URL_PLACEHOLDER_COUNT];

#define JOBS_URL "/v1/jobs"

const char *url_of_model(struct arena *arena, struct view model);
const char *url_of_tensor(struct arena *arena, struct view model, struct view tensor);
const char *url_of_trajectory(struct arena *arena, struct view trajectory);
const char *url_of_dataset(struct arena *arena, struct view dataset);
const char *url_of_cache(struct arena *arena, struct view cache);
const char *url_of_hub_file(struct arena *arena, struct view repo, const char *commit,
                            struct view path);
