/* The download routes of the Hugging Face Hub. */
#pragma once

#include "server/router.h"

handler_fn get_hub_file, get_hub_model, get_hub_tree;
