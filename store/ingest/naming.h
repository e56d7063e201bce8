/* Gives files their names. A name never changes, and a file never takes another's. */
#pragma once

#include "store/ingest/ingest_plan.h"

/* Names each task that will be read, in order. One that finds no free name fails. */
enum status naming_assign(struct ingest_plan *plan, struct txn *txn, struct error *err);

/* Whether a name that a user chose could be reached by a URL. */
enum status naming_check(const char *name, struct error *err);
