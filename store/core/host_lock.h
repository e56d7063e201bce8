/* LMDB's locks hold only among processes on one host and in one PID namespace. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Refuses a store's folder that is on a network file system, or is in use from another host or
 * namespace. Otherwise it keeps those out until `*fd` is closed. */
enum status host_lock_take(int folder, const char *path, int *fd, struct error *err);

/* Whether anybody but the holder of `fd` has the store open. */
bool host_lock_is_shared(int fd);
