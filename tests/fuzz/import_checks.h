/* Takes a file of an imported kind the way of an ingest. */
#pragma once

#include "base/arena.h"
#include "store/frames/import/importer.h"

/* Whether the importer accepts it. If so, the text that it made must be accepted as XYZ. */
bool check_import(struct view file, const struct importer *importer, struct arena *arena);
