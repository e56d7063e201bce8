/* Tells whether a plain file still starts with a trajectory's groups. All of that start is read and
 * hashed, since nothing less tells a file that has grown from one that was rewritten. */
#pragma once

#include "store/frames/catalog/trajectory.h"

/* Whether `fd` starts with the head and the groups before `frame`. If so, `*lines` is how many
 * lines those groups have. What cannot be read does not match. */
enum status start_match(struct txn *txn, const struct trajectory *trajectory, uint64_t frame,
                        int fd, uint64_t *lines, bool *matches, struct error *err);
