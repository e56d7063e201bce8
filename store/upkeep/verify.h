/* Reads a whole store, to find what is damaged. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Prints a line for each fault, and a summary. STATUS_DAMAGED if there was any. It reads in child
 * processes, since a damaged page can crash LMDB, so the caller must not have the store open or
 * have other threads. A server or an ingest may be running. */
enum status verify_store(const char *path, FILE *out, struct error *err);
