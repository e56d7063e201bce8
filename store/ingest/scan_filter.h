/* Which of the files in a folder a job takes. The others are counted in the plan's `skipped`. A
 * file that is named outright is always taken. */
#pragma once

#include "store/ingest/ingest_plan.h"

/* Call it before the others. */
enum status scan_filter_start(struct ingest_plan *plan, struct error *err);

/* By the file's name, the store's formats, and for some names its first bytes. */
bool scan_filter_takes(struct ingest_plan *plan, const struct data_place *place);

/* Once the tasks are sorted: drops one of the two files of each VASP run, and gives a notice to the
 * arrays of DeePMD. */
enum status scan_filter_finish(struct ingest_plan *plan, struct error *err);
