/* The config and tokenizer files that go with a repository's weights. */
#pragma once

#include "base/bytes.h"
#include "store/core/confinement.h"
#include "store/hub/repository_file.h"

/* Appends a struct repository_file, with its paths in `arena`, for each one in or below the
 * `homes`: the folders in `root` that hold a model, which it reorders. When `root` is itself a
 * whole, such as a pipeline with its models in subfolders, all of it counts. */
enum status companions_list(const struct data_folders *folders, const char *root,
                            const char **homes, size_t count, struct arena *arena,
                            struct bytes *files, struct error *err);
