/* The wrapper around LMDB: opening, transactions, checksummed values and cursors. LMDB's error
 * codes become statuses here. */
#include "store/core/db.h"

#include "base/file.h"
#include "base/hash.h"
#include "store/core/db_file.h"
#include "store/core/db_memo.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    CHECKSUM_BYTES = 8,
    PAGE_HEADER_BYTES = 16, /* LMDB's, before a value that has pages of its own */
    MAX_READERS = 4096,
    SPARES = 16,
    ASSUMED_FILES = 16,
    BAD_CHECKSUM = MDB_KEYEXIST - 1, /* below LMDB's own codes */
    NEARLY_FULL_BYTES = 1 << 20,
};

/* The map is sparse, and cannot grow under live readers, so it starts as large as it may be. */
#ifdef __SANITIZE_THREAD__ /* which leaves a program little address space */
static const size_t LARGEST_MAP = (size_t)1 << 32;
#else
static const size_t LARGEST_MAP = (size_t)1 << 40;
#endif
static const size_t SMALLEST_MAP = (size_t)1 << 24;

struct db {
    MDB_env *env;
    char *path;
    const char *const *names;
    size_t table_count;
    MDB_dbi tables[DB_MAX_TABLES]; /* 0 for one that the file lacks */
    uint64_t serial;
    size_t page_bytes; /* a power of two */
    /* Read transactions that have ended, by core. Renewing one takes no lock and no memory. */
    struct {
        _Atomic(MDB_txn *) handle;
        char rest_of_cache_line[56];
    } spares[SPARES];
};

static bool disk_is_full(const struct db *db)
{
    struct statvfs disk;
    return !statvfs(db->path, &disk) && disk.f_bavail * disk.f_frsize < NEARLY_FULL_BYTES;
}

static rlim_t address_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) ? RLIM_INFINITY : limit.rlim_cur;
}

static enum status outgrew_map(const char *file, struct error *err)
{
    return error_set(err, STATUS_NO_MEMORY,
                     "the store's %s has outgrown the address space that this process could give "
                     "it; raise `ulimit -v` and restart",
                     file);
}

static enum status explain(const struct db *db, int code, struct error *err)
{
    const char *slash = strrchr(db->path, '/');
    const char *file = slash ? slash + 1 : db->path;
    switch (code) {
    case MDB_NOTFOUND:
        return error_set(err, STATUS_NOT_FOUND, "the store has no such record");
    case MDB_READERS_FULL:
        return error_set(err, STATUS_BUSY, "the store has too many readers; try again");
    case MDB_MAP_RESIZED:
        return outgrew_map(file, err);
    case MDB_MAP_FULL:
        if (address_limit() != RLIM_INFINITY)
            return outgrew_map(file, err);
        return error_set(err, STATUS_DISK_FULL, "the store's %s has reached its size limit", file);
    case MDB_PANIC:
        return error_set(
            err, STATUS_IO,
            "a write to the store's %s failed earlier; check the disk, and restart slabd", file);
    case BAD_CHECKSUM:
        return error_set(err, STATUS_DAMAGED, "a record in the store's %s fails its checksum",
                         file);
    default:
        break;
    }
    if (code < 0)
        return error_set(err, STATUS_DAMAGED, "the store's %s is damaged: %s", file,
                         mdb_strerror(code));
    /* LMDB reports a short write as EIO. */
    return error_errno(err, code == EIO && disk_is_full(db) ? ENOSPC : code,
                       "cannot use the store's %s", file);
}

static enum status check(const struct db *db, int code, struct error *err)
{
    return code ? explain(db, code, err) : STATUS_OK;
}

static int open_with_map(struct db *db, size_t map_bytes)
{
    int code = mdb_env_create(&db->env);
    if (code)
        return code;
    mdb_env_set_maxdbs(db->env, DB_MAX_TABLES);
    mdb_env_set_maxreaders(db->env, MAX_READERS);
    mdb_env_set_mapsize(db->env, map_bytes);
    code = mdb_env_open(db->env, db->path, MDB_NOSUBDIR | MDB_NOTLS, 0666);
    if (code) {
        mdb_env_close(db->env);
        db->env = NULL;
    }
    return code;
}

/* Under `ulimit -v`, the files of a store share half of the address space equally. A file that is
 * large already gets room to double, if that can be had. */
static size_t wanted_map(const struct db *db, unsigned files)
{
    struct stat info;
    rlim_t limit = address_limit();
    if (limit == RLIM_INFINITY)
        return LARGEST_MAP;
    size_t map = limit / 2 / files;
    if (!stat(db->path, &info) && map < 2 * (size_t)info.st_size)
        map = 2 * (size_t)info.st_size;
    return map < LARGEST_MAP ? (map / SMALLEST_MAP + 1) * SMALLEST_MAP : LARGEST_MAP;
}

/* LMDB widens a map that is smaller than its file. */
static enum status open_environment(struct db *db, unsigned files, struct error *err)
{
    int code = ENOMEM;
    for (size_t map = wanted_map(db, files);
         map >= SMALLEST_MAP && (code == ENOMEM || code == EINVAL);
         map = map / SMALLEST_MAP / 2 * SMALLEST_MAP)
        code = open_with_map(db, map);
    if (code == ENOMEM && address_limit() != RLIM_INFINITY)
        return outgrew_map(db->path, err);
    return check(db, code, err);
}

static enum status find_tables(struct db *db, bool *has_all, struct error *err)
{
    struct txn txn;
    int code = 0;
    *has_all = true;
    TRY(txn_read(db, &txn, err));
    for (size_t i = 0; i < db->table_count && (!code || code == MDB_NOTFOUND); i++) {
        code = mdb_dbi_open(txn.handle, db->names[i], 0, &db->tables[i]);
        *has_all &= !code;
    }
    return txn_finish(&txn, check(db, code == MDB_NOTFOUND ? 0 : code, err), err);
}

enum status txn_create_tables(struct txn *txn, struct error *err)
{
    struct db *db = txn->db;
    for (size_t i = 0; i < db->table_count; i++)
        TRY(check(db, mdb_dbi_open(txn->handle, db->names[i], MDB_CREATE, &db->tables[i]), err));
    return STATUS_OK;
}

static enum status set_up(struct db *db, struct db_opening opening, struct error *err)
{
    struct txn txn;
    MDB_stat pages;
    bool has_all;
    TRY(db_file_prepare(db->path, MAX_READERS, err));
    TRY(open_environment(db, opening.files, err));
    TRY(db_file_check(db->env, db->path, err));
    mdb_env_stat(db->env, &pages);
    db->page_bytes = pages.ms_psize;
    db_forget_dead_readers(db);
    /* Reading first, so that opening does not wait for another process's write. */
    TRY(find_tables(db, &has_all, err));
    if (has_all || opening.as_is)
        return STATUS_OK;
    TRY(txn_write(db, &txn, err));
    return txn_finish(&txn, txn_create_tables(&txn, err), err);
}

enum status db_open_with(const char *path, const char *const *tables, size_t count,
                         struct db_opening opening, struct db **db, struct error *err)
{
    static atomic_uint_fast64_t opened;
    assert(count <= DB_MAX_TABLES);
    *db = calloc(1, sizeof **db);
    if (!*db)
        return error_no_memory(err);
    (*db)->serial = ++opened;
    (*db)->names = tables;
    (*db)->table_count = count;
    (*db)->path = strdup(path);
    enum status status = (*db)->path ? set_up(*db, opening, err) : error_no_memory(err);
    if (status != STATUS_OK) {
        db_close(*db);
        *db = NULL;
    }
    return status;
}

enum status db_open(const char *path, const char *const *tables, size_t count, struct db **db,
                    struct error *err)
{
    return db_open_with(path, tables, count, (struct db_opening){.files = ASSUMED_FILES}, db, err);
}

enum status db_open_as_is(const char *path, const char *const *tables, size_t count, struct db **db,
                          struct error *err)
{
    return db_open_with(path, tables, count, (struct db_opening){ASSUMED_FILES, true}, db, err);
}

enum status db_move(struct db *db, const char *path, struct error *err)
{
    char old_lock[PATH_MAX], new_lock[PATH_MAX], *kept = strdup(path);
    if (!kept)
        return error_no_memory(err);
    snprintf(old_lock, sizeof old_lock, "%s-lock", db->path);
    snprintf(new_lock, sizeof new_lock, "%s-lock", path);
    if (rename(old_lock, new_lock) || rename(db->path, path)) {
        enum status status = explain(db, errno, err);
        free(kept);
        return status;
    }
    free(db->path);
    db->path = kept;
    return STATUS_OK;
}

enum status db_remove(const char *path, struct error *err)
{
    char lock[PATH_MAX];
    snprintf(lock, sizeof lock, "%s-lock", path);
    if ((remove(lock) && errno != ENOENT) || (remove(path) && errno != ENOENT))
        return error_errno(err, errno, "cannot remove %s", path);
    return STATUS_OK;
}

void db_close(struct db *db)
{
    if (!db)
        return;
    for (size_t i = 0; i < SPARES; i++)
        if (db->spares[i].handle)
            mdb_txn_abort(db->spares[i].handle);
    if (db->env)
        mdb_env_close(db->env);
    free(db->path);
    free(db);
}

void db_forget_dead_readers(struct db *db)
{
    mdb_reader_check(db->env, NULL);
}

enum status db_catch_up(struct db *db, struct error *err)
{
    struct txn txn;
    TRY(txn_write(db, &txn, err));
    txn_close(&txn);
    return STATUS_OK;
}

/* A line ends with its reader's transaction, or with "-" if the slot is idle. */
static int note_reader(const char *line, void *context)
{
    uint64_t *oldest = context, number;
    const char *space = strrchr(line, ' ');
    if (space && view_to_u64(view_trim(view_of(space)), &number) && number < *oldest)
        *oldest = number;
    return 0;
}

bool db_has_reader_before(struct db *db, uint64_t number)
{
    uint64_t oldest = number;
    mdb_reader_list(db->env, note_reader, &oldest);
    return oldest < number;
}

/* It holds the write lock, so no page comes into use meanwhile, and any reader that it does not see
 * has the last commit. Its own snapshot of that commit is among the readers. */
void db_release_free_pages(struct db *db)
{
    struct txn writer, reader = {0};
    struct error ignored;
    if (txn_write(db, &writer, &ignored) == STATUS_OK &&
        txn_read(db, &reader, &ignored) == STATUS_OK &&
        txn_number(&reader) + 1 == txn_number(&writer)) {
        uint64_t oldest = txn_number(&reader);
        if (mdb_reader_list(db->env, note_reader, &oldest) >= 0)
            db_file_punch_free_pages(reader.handle, oldest);
    }
    txn_close(&reader);
    txn_close(&writer);
}

const char *db_path(const struct db *db)
{
    return db->path;
}

size_t db_padding(const struct db *db, size_t value_size)
{
    return -(PAGE_HEADER_BYTES + value_size + CHECKSUM_BYTES) & (db->page_bytes - 1);
}

enum status db_copy(struct db *db, const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    int code = fd < 0 ? errno : mdb_env_copyfd2(db->env, fd, MDB_CP_COMPACT);
    if (!code && fsync(fd))
        code = errno;
    file_close(&fd);
    return code > 0 ? error_errno(err, code, "cannot write %s", path) : check(db, code, err);
}

static MDB_txn *swap_spare(struct db *db, MDB_txn *handle)
{
    return atomic_exchange(&db->spares[(unsigned)sched_getcpu() % SPARES].handle, handle);
}

enum status txn_read(struct db *db, struct txn *txn, struct error *err)
{
    *txn = (struct txn){db, swap_spare(db, NULL), true};
    if (txn->handle && !mdb_txn_renew(txn->handle))
        return STATUS_OK;
    if (txn->handle)
        mdb_txn_abort(txn->handle);
    txn->handle = NULL;
    return check(db, mdb_txn_begin(db->env, NULL, MDB_RDONLY, &txn->handle), err);
}

enum status txn_write(struct db *db, struct txn *txn, struct error *err)
{
    *txn = (struct txn){.db = db};
    TRY(check(db, mdb_txn_begin(db->env, NULL, 0, &txn->handle), err));
    /* A dead reader's snapshot would keep every page that was freed since from being used. */
    db_forget_dead_readers(db);
    return STATUS_OK;
}

enum status txn_commit(struct txn *txn, struct error *err)
{
    int code = mdb_txn_commit(txn->handle);
    txn->handle = NULL;
    return check(txn->db, code, err);
}

enum status txn_finish(struct txn *txn, enum status status, struct error *err)
{
    if (status == STATUS_OK)
        return txn_commit(txn, err);
    txn_close(txn);
    return status;
}

void txn_close(struct txn *txn)
{
    if (txn->handle && txn->is_snapshot) {
        mdb_txn_reset(txn->handle);
        txn->handle = swap_spare(txn->db, txn->handle);
    }
    if (txn->handle)
        mdb_txn_abort(txn->handle);
    txn->handle = NULL;
}

uint64_t txn_number(const struct txn *txn)
{
    return mdb_txn_id(txn->handle);
}

static MDB_val to_lmdb(struct view view)
{
    return (MDB_val){view.size, (void *)view.data};
}

static bool has_table(const struct txn *txn, unsigned table)
{
    return txn->db->tables[table] != 0;
}

enum status txn_usage(struct txn *txn, struct db_usage *usage, struct error *err)
{
    const struct db *db = txn->db;
    MDB_envinfo info;
    uint64_t used = 0;
    mdb_env_info(db->env, &info);
    for (unsigned table = 0; table < db->table_count; table++) {
        MDB_stat stat = {0};
        if (has_table(txn, table))
            TRY(check(db, mdb_stat(txn->handle, db->tables[table], &stat), err));
        used +=
            (stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages) * db->page_bytes;
    }
    usage->bytes = (info.me_last_pgno + 1) * db->page_bytes;
    usage->free = usage->bytes > used ? usage->bytes - used : 0;
    return STATUS_OK;
}

static bool can_be_key(struct view key)
{
    return key.size > 0 && key.size <= DB_MAX_KEY;
}

static uint64_t hash_key(struct view key)
{
    return hash_64(key, 1);
}

static uint64_t checksum(uint64_t key_hash, struct view value)
{
    return hash_64(value, 0) ^ key_hash;
}

uint64_t db_checksum(struct view key, struct view value)
{
    return checksum(hash_key(key), value);
}

/* `value` is as unwrap() gave it, so its checksum lies just past its end. */
static bool is_intact(uint64_t key_hash, struct view value)
{
    uint64_t expected = checksum(key_hash, value);
    return !memcmp(value.data + value.size, &expected, CHECKSUM_BYTES);
}

static int unwrap(uint64_t key_hash, MDB_val stored, bool checked, struct view *value)
{
    if (stored.mv_size < CHECKSUM_BYTES)
        return BAD_CHECKSUM;
    *value = (struct view){stored.mv_data, stored.mv_size - CHECKSUM_BYTES};
    return !checked || is_intact(key_hash, *value) ? 0 : BAD_CHECKSUM;
}

static int find(struct txn *txn, unsigned table, struct view key, uint64_t key_hash,
                MDB_val *stored)
{
    struct db_memo_scope scope = {txn->db->serial, txn_number(txn), table};
    struct view *known =
        txn->is_snapshot && txn->handle ? db_memo_slot(scope, key, key_hash) : NULL;
    if (known && known->data) {
        *stored = to_lmdb(*known);
        return 0;
    }
    MDB_val wanted = to_lmdb(key);
    int code = mdb_get(txn->handle, txn->db->tables[table], &wanted, stored);
    if (known && !code)
        *known = (struct view){stored->mv_data, stored->mv_size};
    return code;
}

static enum status get(struct txn *txn, unsigned table, struct view key, bool checked,
                       struct view *value, struct error *err)
{
    MDB_val stored;
    uint64_t key_hash = hash_key(key);
    int code = can_be_key(key) && has_table(txn, table) ? find(txn, table, key, key_hash, &stored)
                                                        : MDB_NOTFOUND;
    return check(txn->db, code ? code : unwrap(key_hash, stored, checked, value), err);
}

enum status table_get(struct txn *txn, unsigned table, struct view key, struct view *value,
                      struct error *err)
{
    return get(txn, table, key, true, value, err);
}

enum status table_get_unchecked(struct txn *txn, unsigned table, struct view key,
                                struct view *value, struct error *err)
{
    return get(txn, table, key, false, value, err);
}

enum status table_put_parts(struct txn *txn, unsigned table, struct view key,
                            const struct view *parts, size_t count, struct error *err)
{
    assert(!txn->is_snapshot && has_table(txn, table));
    if (!can_be_key(key))
        return error_set(err, STATUS_BAD_REQUEST, "a name must have 1 to %d bytes, not %zu",
                         DB_MAX_KEY, key.size);
    MDB_val wanted = to_lmdb(key), room = {.mv_size = CHECKSUM_BYTES};
    uint64_t key_hash = hash_key(key);
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        room.mv_size += parts[i].size;
    TRY(check(txn->db, mdb_put(txn->handle, txn->db->tables[table], &wanted, &room, MDB_RESERVE),
              err));
    for (size_t i = 0; i < count; size += parts[i++].size)
        if (parts[i].size)
            memcpy((char *)room.mv_data + size, parts[i].data, parts[i].size);
    uint64_t sum = checksum(key_hash, (struct view){room.mv_data, size});
    memcpy((char *)room.mv_data + size, &sum, CHECKSUM_BYTES);
    return STATUS_OK;
}

enum status table_put(struct txn *txn, unsigned table, struct view key, struct view value,
                      struct error *err)
{
    return table_put_parts(txn, table, key, &value, 1, err);
}

enum status table_put_built(struct txn *txn, unsigned table, struct view key, struct bytes *value,
                            struct error *err)
{
    enum status status =
        value->failed ? error_no_memory(err) : table_put(txn, table, key, bytes_view(value), err);
    bytes_close(value);
    return status;
}

enum status table_delete(struct txn *txn, unsigned table, struct view key, struct error *err)
{
    assert(!txn->is_snapshot && has_table(txn, table));
    MDB_val wanted = to_lmdb(key);
    int code = can_be_key(key) ? mdb_del(txn->handle, txn->db->tables[table], &wanted, NULL) : 0;
    return check(txn->db, code == MDB_NOTFOUND ? 0 : code, err);
}

enum status table_delete_prefix(struct txn *txn, unsigned table, struct view prefix,
                                struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = table, .prefix = prefix, .unchecked = true};
    int code = 0;
    while (!code && db_cursor_next(&cursor))
        code = mdb_cursor_del(cursor.handle, 0);
    return db_cursor_finish(&cursor, check(txn->db, code, err), err);
}

enum status table_clear(struct txn *txn, unsigned table, struct error *err)
{
    assert(!txn->is_snapshot && has_table(txn, table));
    return check(txn->db, mdb_drop(txn->handle, txn->db->tables[table], 0), err);
}

enum status table_count(struct txn *txn, unsigned table, uint64_t *count, struct error *err)
{
    MDB_stat stat = {0};
    if (has_table(txn, table))
        TRY(check(txn->db, mdb_stat(txn->handle, txn->db->tables[table], &stat), err));
    *count = stat.ms_entries;
    return STATUS_OK;
}

enum status table_last_key(struct txn *txn, unsigned table, struct view *key, struct error *err)
{
    MDB_cursor *cursor;
    MDB_val last = {0};
    assert(has_table(txn, table));
    TRY(check(txn->db, mdb_cursor_open(txn->handle, txn->db->tables[table], &cursor), err));
    int code = mdb_cursor_get(cursor, &last, NULL, MDB_LAST);
    mdb_cursor_close(cursor);
    *key = (struct view){last.mv_data, last.mv_size};
    return check(txn->db, code == MDB_NOTFOUND ? 0 : code, err);
}

enum status table_floor(struct txn *txn, unsigned table, struct view key, size_t shared,
                        struct view *found, struct view *value, struct error *err)
{
    MDB_cursor *cursor;
    MDB_val at = to_lmdb(key), stored;
    if (!has_table(txn, table))
        return explain(txn->db, MDB_NOTFOUND, err);
    TRY(check(txn->db, mdb_cursor_open(txn->handle, txn->db->tables[table], &cursor), err));
    int code = mdb_cursor_get(cursor, &at, &stored, MDB_SET_RANGE);
    if (code == MDB_NOTFOUND)
        code = mdb_cursor_get(cursor, &at, &stored, MDB_LAST);
    else if (!code && !view_equals((struct view){at.mv_data, at.mv_size}, key))
        code = mdb_cursor_get(cursor, &at, &stored, MDB_PREV);
    mdb_cursor_close(cursor);
    *found = (struct view){at.mv_data, at.mv_size};
    if (!code && !view_starts_with(*found, (struct view){key.data, shared}))
        code = MDB_NOTFOUND;
    return check(txn->db, code ? code : unwrap(hash_key(*found), stored, true, value), err);
}

static int position(struct db_cursor *cursor, MDB_val *key, MDB_val *stored)
{
    if (cursor->handle)
        return mdb_cursor_get(cursor->handle, key, stored, MDB_NEXT);
    if (!has_table(cursor->txn, cursor->table))
        return MDB_NOTFOUND;
    int code = mdb_cursor_open(cursor->txn->handle, cursor->txn->db->tables[cursor->table],
                               &cursor->handle);
    if (code)
        return code;
    *key = to_lmdb(view_compare(cursor->from, cursor->prefix) > 0 ? cursor->from : cursor->prefix);
    return mdb_cursor_get(cursor->handle, key, stored, key->mv_size ? MDB_SET_RANGE : MDB_FIRST);
}

bool db_cursor_next(struct db_cursor *cursor)
{
    MDB_val key, stored;
    int code = position(cursor, &key, &stored);
    if (!code) {
        cursor->key = (struct view){key.mv_data, key.mv_size};
        code = view_starts_with(cursor->key, cursor->prefix)
                   ? unwrap(hash_key(cursor->key), stored, !cursor->unchecked, &cursor->value)
                   : MDB_NOTFOUND;
    }
    cursor->failure = code == MDB_NOTFOUND ? 0 : code;
    return !code;
}

bool db_cursor_check(const struct db_cursor *cursor)
{
    return is_intact(hash_key(cursor->key), cursor->value);
}

enum status db_cursor_finish(struct db_cursor *cursor, enum status status, struct error *err)
{
    if (cursor->handle)
        mdb_cursor_close(cursor->handle);
    cursor->handle = NULL;
    return status != STATUS_OK ? status : check(cursor->txn->db, cursor->failure, err);
}
