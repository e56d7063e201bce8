/* The head of a .npy file, whose data follows in C order. */
#pragma once

#include "base/arena.h"
#include "store/tensors/tensor.h"

/* STATUS_BAD_REQUEST for a dtype that NumPy lacks. */
enum status npy_write_head(const struct tensor *array, struct arena *arena, struct view *head,
                           struct error *err);
