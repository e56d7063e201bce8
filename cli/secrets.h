/* Tokens and keys, which come from the environment and from files. No message quotes one. */
#pragma once

#include "base/arena.h"

/* Reads a whole small file, which may be a pipe. */
enum status secret_read_file(const char *path, struct arena *arena, const char **text,
                             struct error *err);

/* Takes a token from `variable`, or from the file that `variable`_FILE names; empty if neither is
 * set. It then removes both, so that no child inherits them. Call it before any thread starts. */
enum status secret_take_token(const char *variable, struct arena *arena, struct view *token,
                              struct error *err);
