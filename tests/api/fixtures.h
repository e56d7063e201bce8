/* Model and trajectory files, written without slabd's help. */
#pragma once

#include "tests/support/unit.h"

struct test_tensor {
    const char *name, *dtype;
    const char *shape; /* such as "[2,3]" */
    struct view data;
};

/* The tensors' data is at the end of the file, in their order. The metadata is {"format": "pt"}. */
struct view safetensors_file(const struct test_tensor *tensors, size_t count);

/* A frame of two copper atoms, of which the first is fixed, and a hydrogen atom. */
struct test_frame {
    double energy, positions[3][3], forces[3][3];
};

/* Each number gives another frame, with a lower energy than the one before. Six decimals hold
 * every value exactly. */
struct test_frame test_frame(int number);

/* The frames `first` to `first + count - 1`, as CON or as extended XYZ. */
struct view con_file(int first, int count);
struct view xyz_file(int first, int count);
