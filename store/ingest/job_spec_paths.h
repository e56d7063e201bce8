/* A job's spec from paths that a user names directly, without data folders. */
#pragma once

#include "store/ingest/job_spec.h"

/* Sets the spec's folders and places from "[NAME=]PATH" arguments, which it borrows. */
enum status job_spec_set_paths(struct job_spec *spec, const char *const *arguments, size_t count,
                               struct arena *arena, struct error *err);

/* Makes the one file of frames in `paths` the spec's upload. It is read where it lies. */
enum status job_spec_set_upload(struct job_spec *spec, const char *name, const char *const *paths,
                                size_t count, struct arena *arena, struct error *err);
