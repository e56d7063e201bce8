/* Brings a store of an older format to today's. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Call it before store_open(). It does nothing where there is no store, or one of today's format,
 * and is STATUS_CONFLICT while another process has an older one open. It says on `log`, unless that
 * is NULL, what it does. */
enum status migrate_store(const char *path, FILE *log, struct error *err);
