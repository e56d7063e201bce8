/* The files under an LMDB environment. For db.c alone. */
#pragma once

#include "base/error.h"

#include <lmdb.h>

/* Gives the lock file its blocks before LMDB maps it: on a full disk, touching a page of a sparse
 * one would be a SIGBUS. */
enum status db_file_prepare(const char *path, unsigned readers, struct error *err);

/* Reading past the end of a mapped file would be a SIGBUS too, so a file that lacks a page in use
 * is STATUS_DAMAGED. */
enum status db_file_check(MDB_env *env, const char *path, struct error *err);
