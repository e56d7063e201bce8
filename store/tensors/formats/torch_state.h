/* Finds the tensors in what torch.save was given, and names them by the keys that lead to them. */
#pragma once

#include "store/tensors/formats/file_header.h"
#include "store/tensors/formats/torch_tensor.h"

/* Sets the header's tensors, and warns of any that cannot be served. It uses the values' marks. */
enum status torch_state_list(const struct pickle *pickle, const struct torch_storages *storages,
                             struct arena *arena, struct file_header *header,
                             struct bytes *warnings, struct error *err);
