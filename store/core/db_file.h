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

/* Punches holes where the pages lie that transactions before number `oldest` freed. That is LMDB's
 * own rule for using a page again, if `oldest` is at most the last commit and every reader's
 * snapshot. `snapshot` is of the last commit, and the caller holds the write lock. */
void db_file_punch_free_pages(MDB_txn *snapshot, size_t oldest);
