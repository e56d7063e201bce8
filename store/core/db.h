/* One LMDB environment, whose values each carry a checksum that covers their key. */
#pragma once

#include "base/bytes.h"

enum { DB_MAX_KEY = 511, DB_MAX_TABLES = 32 };

/* Any thread may use it. A process must not open one file twice. */
struct db;

/* Opens the file, creating it and its tables if need be. A table is then known by its index in
 * `tables`. A file that has been truncated is STATUS_DAMAGED. */
enum status db_open(const char *path, const char *const *tables, size_t count, struct db **db,
                    struct error *err);

/* The same, but it creates no table. One that the file lacks reads as empty. */
enum status db_open_as_is(const char *path, const char *const *tables, size_t count, struct db **db,
                          struct error *err);

struct db_opening {
    unsigned files; /* how many are to share the address space, if that is limited */
    bool as_is;
};

enum status db_open_with(const char *path, const char *const *tables, size_t count,
                         struct db_opening opening, struct db **db, struct error *err);
void db_close(struct db *db);

/* These two act on the file and on its lock file, so nobody may be opening either path. Whoever has
 * a replaced or removed file open keeps it. Removing one that is absent is no error. */
enum status db_move(struct db *db, const char *path, struct error *err);
enum status db_remove(const char *path, struct error *err);

/* Frees the reader slots of processes that died. Each write transaction starts with it. */
void db_forget_dead_readers(struct db *db);

/* A process that is killed inside a commit can leave it on disk, but missing from new snapshots
 * until the next writer comes. Call this before acting on what a snapshot lacks or still holds.
 * It waits for any writer. */
enum status db_catch_up(struct db *db, struct error *err);

/* Whether any process has a snapshot whose txn_number() is below `number`. */
bool db_has_reader_before(struct db *db, uint64_t number);

/* Gives the disk back the pages that the next writer would be free to overwrite, if the file system
 * can. The file keeps its length. It waits for any writer. */
void db_release_free_pages(struct db *db);

const char *db_path(const struct db *db);

/* The checksum that a table would keep with this value. */
uint64_t db_checksum(struct view key, struct view value);

/* How much of its last page a value of this size leaves empty, if it has pages of its own. */
size_t db_padding(const struct db *db, size_t value_size);

/* Writes one snapshot, without its free pages, to a new file, and syncs it. */
enum status db_copy(struct db *db, const char *path, struct error *err);

/* A read transaction is a snapshot, and may move between threads. A write transaction stays on
 * its thread, waits for any other writer, and is on disk once committed. What a transaction
 * returns is valid until it ends or writes. Values are not aligned. */
struct txn {
    struct db *db;
    struct MDB_txn *handle;
    bool is_snapshot;
};

enum status txn_read(struct db *db, struct txn *txn, struct error *err);
enum status txn_write(struct db *db, struct txn *txn, struct error *err);

/* Ends the transaction whether or not it succeeds. */
enum status txn_commit(struct txn *txn, struct error *err);

/* Commits if `status` is STATUS_OK, and abandons it otherwise. Returns the first failure. */
enum status txn_finish(struct txn *txn, enum status status, struct error *err);

/* Abandons it. Accepts one that is zeroed or has ended. */
void txn_close(struct txn *txn);

/* Creates the tables that db_open_as_is() did not find. Unless `txn` is committed, they must not be
 * used before another call. */
enum status txn_create_tables(struct txn *txn, struct error *err);

/* Grows with each commit, so two snapshots with one number hold the same data. */
uint64_t txn_number(const struct txn *txn);

/* The size of the file's pages in all, and about how much of that is free. */
struct db_usage {
    uint64_t bytes;
    uint64_t free;
};

enum status txn_usage(struct txn *txn, struct db_usage *usage, struct error *err);

/* STATUS_NOT_FOUND if the key is absent or could not be a key; STATUS_DAMAGED on a bad checksum. */
enum status table_get(struct txn *txn, unsigned table, struct view key, struct view *value,
                      struct error *err);

/* For a value with checksums of its own, of which the caller reads a small part. */
enum status table_get_unchecked(struct txn *txn, unsigned table, struct view key,
                                struct view *value, struct error *err);

/* `value` must not point into this transaction. */
enum status table_put(struct txn *txn, unsigned table, struct view key, struct view value,
                      struct error *err);

/* The same, for a value that is these parts, end to end. */
enum status table_put_parts(struct txn *txn, unsigned table, struct view key,
                            const struct view *parts, size_t count, struct error *err);

/* Puts a record that was built in `value`, unless building it failed, and closes `value`. */
enum status table_put_built(struct txn *txn, unsigned table, struct view key, struct bytes *value,
                            struct error *err);

/* An absent key is no error. */
enum status table_delete(struct txn *txn, unsigned table, struct view key, struct error *err);
enum status table_delete_prefix(struct txn *txn, unsigned table, struct view prefix,
                                struct error *err);
enum status table_clear(struct txn *txn, unsigned table, struct error *err);
enum status table_count(struct txn *txn, unsigned table, uint64_t *count, struct error *err);

/* It is empty if the table is, and is not checked. */
enum status table_last_key(struct txn *txn, unsigned table, struct view *key, struct error *err);

/* Finds the last entry whose key is at most `key` and starts with its first `shared` bytes. */
enum status table_floor(struct txn *txn, unsigned table, struct view key, size_t shared,
                        struct view *found, struct view *value, struct error *err);

/* Walks the keys that start with `prefix`, in byte order:
 *
 *     struct db_cursor cursor = {.txn = txn, .table = TABLE_JOBS};
 *     while (status == STATUS_OK && db_cursor_next(&cursor))
 *         status = use(cursor.key, cursor.value, err);
 *     return db_cursor_finish(&cursor, status, err);
 */
struct db_cursor {
    struct txn *txn;
    unsigned table;
    struct view prefix;
    struct view from; /* if set, start at the first key that is not below this one */
    bool unchecked;   /* leave checksums to the caller's db_cursor_check() */
    struct view key;
    struct view value;
    struct MDB_cursor *handle;
    int failure;
};

/* False at the end or on a failure, which db_cursor_finish() reports. */
bool db_cursor_next(struct db_cursor *cursor);

/* Whether the current entry passes its checksum. */
bool db_cursor_check(const struct db_cursor *cursor);

/* Call it once, before the transaction ends. Returns `status` if that is a failure. */
enum status db_cursor_finish(struct db_cursor *cursor, enum status status, struct error *err);
