/* The download routes of the Hugging Face Hub. */
#pragma once

#include "server/router.h"

handler_fn get_hub_file;                                  /* download.c */
handler_fn get_hub_model, get_hub_refs, check_hub_access; /* model_info.c */
handler_fn get_hub_tree, post_hub_paths;                  /* tree.c */
