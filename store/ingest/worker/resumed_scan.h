/* The scan of a file that has grown, from its resume point on; see store/ingest/grown_file.h. */
#pragma once

#include "store/ingest/worker/input_batch.h"

/* Gives the outline that a scan of the whole file would, but without the pieces before the point.
 * False, with an empty outline, if only such a scan can tell: the rest has a fault, a warning of a
 * new kind, or labels that the start may read differently under. */
bool resumed_scan(const struct input_file *input, struct frame_scan_request request,
                  struct file_outline *outline);
