/* Turns a file of an imported kind into text in the store's scratch folder, for the scan. */
#pragma once

#include "store/ingest/worker/input_batch.h"

/* `request` has the open file, whose name or upload promised an imported kind. Its bytes decide. If
 * they are of such a kind, the request is turned to the text that is made of them, and its options
 * have `imported_from`. If they are CON or XYZ, only its format changes. */
enum status import_step_run(const struct worker *worker, size_t index,
                            struct frame_scan_request *request, struct bytes *warnings,
                            struct error *err);
