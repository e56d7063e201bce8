/* YAML as JSON, which is all that a browser can parse. */
#pragma once

#include "base/bytes.h"

/* Appends the first document, with its aliases written out. It is for our own files: keys must be
 * scalars, and nothing bounds what the aliases expand to. */
enum status yaml_put_json(struct bytes *out, struct view yaml, struct error *err);
