/* What a model card, the YAML at the top of README.md, says a model is for. */
#pragma once

#include "base/document.h"
#include "store/hub/repository.h"

/* An object with `tags`, and with `pipeline_tag` and `library_name` if the card has them. A card
 * that is missing or malformed says nothing. NULL if memory runs out. */
json_t *model_card_describe(const struct repository *repository);
