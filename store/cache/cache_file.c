/* Names, opens, copies and replaces the files of caches, and encodes their records. */
#include "store/cache/cache_file.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

enum { TRANSACTION_BYTES = 16 << 20 };

static const char *const TABLES[CACHE_TABLES] = {
    [CACHE_TABLE_STATE] = "state", [CACHE_TABLE_SAMPLES] = "samples"};
static const char SETTINGS[] = "settings", COUNTS[] = "counts", DRAFT[] = ".new";

static uint64_t hash_number(uint64_t number, uint64_t seed)
{
    return hash_64((struct view){(const char *)&number, sizeof number}, seed);
}

/* With independent hashes, chance would admit about the root of N keys too many, and the last ones
 * offered would find the cache full. So each run of 256 keys has every top byte once, in an order
 * of its own: a Feistel network over the key's low byte. */
uint64_t sample_rank(uint64_t key)
{
    enum { ROUNDS = 4 };
    uint64_t high = key >> 4 & 15, low = key & 15;
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        uint64_t mixed = high ^ (hash_number(key >> 8, round) >> 4 * low & 15);
        high = low;
        low = mixed;
    }
    return high << 60 | low << 56 | hash_number(key, 0) >> 8;
}

struct view sample_key_of(uint64_t key, struct sample_key *buffer)
{
    big_endian_store(buffer->bytes, sample_rank(key), sizeof key);
    big_endian_store(buffer->bytes + sizeof key, key, sizeof key);
    return (struct view){buffer->bytes, sizeof buffer->bytes};
}

/* LMDB keeps a record of under half a page among others, and gives a larger one whole pages. */
uint64_t sample_cost(size_t size)
{
    enum { PAGE = 4096, PAGE_HEADER = 16, NODE_HEADER = 10, CHECKSUM = 8 };
    uint64_t node = NODE_HEADER + sizeof(struct sample_key) + size + CHECKSUM;
    if (node <= (PAGE - PAGE_HEADER) / 2)
        return node;
    return (PAGE_HEADER + size + CHECKSUM + PAGE - 1) / PAGE * PAGE;
}

void cache_file_name(const char *cache, char file[CACHE_FILE_NAME_SIZE])
{
    char hex[HASH_HEX_SIZE];
    hash_to_hex(hash_of(view_of(cache)), hex);
    snprintf(file, CACHE_FILE_NAME_SIZE, CACHE_FOLDER "/%s.mdb", hex);
}

static enum status path_of(const struct store *store, const char *cache, const char *suffix,
                           char path[PATH_MAX], struct error *err)
{
    char file[CACHE_FILE_NAME_SIZE], name[CACHE_FILE_NAME_SIZE + sizeof DRAFT];
    cache_file_name(cache, file);
    snprintf(name, sizeof name, "%s%s", file, suffix);
    return store_path(store, name, path, err);
}

static enum status list_ending(const struct store *store, const char *suffix, struct arena *arena,
                               const char ***files, size_t *count, struct error *err)
{
    char path[PATH_MAX];
    struct bytes found = {0};
    *count = 0;
    TRY(store_path(store, CACHE_FOLDER, path, err));
    DIR *entries = opendir(path);
    if (!entries)
        return errno == ENOENT ? STATUS_OK : error_errno(err, errno, "cannot list %s", path);
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (view_ends_with_any_case(view_of(entry->d_name), suffix)) {
            const char *file = arena_printf(arena, CACHE_FOLDER "/%s", entry->d_name);
            found.failed |= !file;
            bytes_put(&found, &file, sizeof file);
        }
    closedir(entries);
    *files = found.failed ? NULL : (const char **)arena_copy(arena, bytes_view(&found));
    *count = *files ? found.size / sizeof **files : 0;
    bytes_close(&found);
    return *files ? STATUS_OK : error_no_memory(err);
}

enum status cache_file_list(const struct store *store, struct arena *arena, const char ***files,
                            size_t *count, struct error *err)
{
    return list_ending(store, ".mdb", arena, files, count, err);
}

/* An LMDB environment is a data file and a lock file. Without this lock, a process that opens a
 * cache while it is replaced could get the old one's lock file with the new one's data. */
static enum status lock_folder(const struct store *store, int how, int *fd, struct error *err)
{
    char path[PATH_MAX];
    int result = -1;
    TRY(store_path(store, CACHE_FOLDER, path, err));
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (*fd >= 0 && (result = flock(*fd, how)) && errno == EINTR)
        continue;
    if (!result)
        return STATUS_OK;
    error_format_errno(err, errno, "cannot lock the store's " CACHE_FOLDER " folder");
    file_close(fd);
    return error_status(err);
}

/* A child that is being started holds the descriptor too, so closing it would not be enough. */
static void unlock_folder(int *fd)
{
    flock(*fd, LOCK_UN);
    file_close(fd);
}

enum status cache_file_open(const struct store *store, const char *file, struct db **db,
                            struct error *err)
{
    char path[PATH_MAX];
    struct stat info;
    int folder;
    enum status status;
    *db = NULL;
    TRY(store_path(store, file, path, err));
    TRY(lock_folder(store, LOCK_SH, &folder, err));
    /* LMDB would take a lost or emptied file for a new one. */
    if (stat(path, &info))
        status = errno == ENOENT ? error_set(err, STATUS_NOT_FOUND, "the store's %s is gone", file)
                                 : error_errno(err, errno, "cannot examine the store's %s", file);
    else if (!info.st_size)
        status = error_set(err, STATUS_DAMAGED, "the store's %s is empty", file);
    else
        status = db_open(path, TABLES, CACHE_TABLES, db, err);
    unlock_folder(&folder);
    return status;
}

static enum status sync_folder(const struct store *store, struct error *err)
{
    char path[PATH_MAX];
    TRY(store_path(store, CACHE_FOLDER, path, err));
    return folder_sync(path, err);
}

static enum status copy_file(const struct store *store, const struct store *copy, const char *file,
                             struct error *err)
{
    char path[PATH_MAX];
    struct db *db;
    TRY(store_path(copy, CACHE_FOLDER, path, err));
    TRY(folder_create(path, err));
    TRY(store_path(copy, file, path, err));
    enum status status = cache_file_open(store, file, &db, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    status = db_copy(db, path, err);
    db_close(db);
    return status;
}

enum status cache_file_copy_all(const struct store *store, const struct store *copy,
                                struct error *err)
{
    struct arena arena = {0};
    const char **files;
    size_t count;
    enum status status = cache_file_list(store, &arena, &files, &count, err);
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = copy_file(store, copy, files[i], err);
    arena_close(&arena);
    return status == STATUS_OK && count ? sync_folder(copy, err) : status;
}

enum status cache_file_read(struct txn *txn, struct cache_settings *settings,
                            struct cache_counts *counts, struct error *err)
{
    struct reader in = {0};
    TRY(table_get(txn, CACHE_TABLE_STATE, view_of(SETTINGS), &in.rest, err));
    settings->name = reader_string(&in).data;
    settings->config = reader_string(&in).data;
    settings->max_bytes = reader_varint(&in);
    settings->expected_samples = reader_varint(&in);
    TRY(table_get(txn, CACHE_TABLE_STATE, view_of(COUNTS), &in.rest, err));
    reader_copy(&in, counts, sizeof *counts);
    return reader_status(&in, "the record of a cache", err);
}

enum status cache_file_put_settings(struct txn *txn, const struct cache_settings *settings,
                                    struct error *err)
{
    struct bytes record = {0};
    bytes_put_string(&record, view_of(settings->name));
    bytes_put_string(&record, view_of(settings->config));
    bytes_put_varint(&record, settings->max_bytes);
    bytes_put_varint(&record, settings->expected_samples);
    return table_put_built(txn, CACHE_TABLE_STATE, view_of(SETTINGS), &record, err);
}

enum status cache_file_put_counts(struct txn *txn, const struct cache_counts *counts,
                                  struct error *err)
{
    return table_put(txn, CACHE_TABLE_STATE, view_of(COUNTS),
                     (struct view){(const char *)counts, sizeof *counts}, err);
}

static enum status copy_sample(const struct db_cursor *from, struct txn *to, uint64_t *committed,
                               struct cache_counts *counts, struct error *err)
{
    if (counts->bytes - *committed > TRANSACTION_BYTES) {
        *committed = counts->bytes;
        TRY(txn_commit(to, err));
        TRY(txn_write(to->db, to, err));
    }
    counts->samples++;
    counts->bytes += sample_cost(from->value.size);
    return table_put(to, CACHE_TABLE_SAMPLES, from->key, from->value, err);
}

/* A damaged sample is left behind, to be computed again. */
static enum status copy_samples(struct db *old, uint64_t room, struct txn *to,
                                struct cache_counts *counts, struct error *err)
{
    struct txn from;
    uint64_t committed = 0;
    TRY(txn_read(old, &from, err));
    struct db_cursor cursor = {.txn = &from, .table = CACHE_TABLE_SAMPLES, .unchecked = true};
    enum status status = STATUS_OK;
    while (status == STATUS_OK && db_cursor_next(&cursor) &&
           counts->bytes + sample_cost(cursor.value.size) <= room)
        if (db_cursor_check(&cursor))
            status = copy_sample(&cursor, to, &committed, counts, err);
    status = db_cursor_finish(&cursor, status, err);
    txn_close(&from);
    return status;
}

static enum status fill(struct db *draft, const struct cache_settings *settings, struct db *old,
                        uint64_t room, struct cache_counts *counts, struct error *err)
{
    struct txn txn;
    counts->samples = counts->bytes = 0;
    TRY(txn_write(draft, &txn, err));
    enum status status = old ? copy_samples(old, room, &txn, counts, err) : STATUS_OK;
    if (status == STATUS_OK)
        status = cache_file_put_settings(&txn, settings, err);
    if (status == STATUS_OK)
        status = cache_file_put_counts(&txn, counts, err);
    return txn_finish(&txn, status, err);
}

static enum status put_in_place(const struct store *store, const char *cache, struct db *draft,
                                struct error *err)
{
    char path[PATH_MAX];
    int folder;
    TRY(path_of(store, cache, "", path, err));
    TRY(lock_folder(store, LOCK_EX, &folder, err));
    enum status status = db_move(draft, path, err);
    unlock_folder(&folder);
    return status;
}

enum status cache_file_replace(const struct store *store, const struct cache_settings *settings,
                               struct db *old, uint64_t room, struct cache_counts *counts,
                               struct db **db, struct error *err)
{
    char path[PATH_MAX];
    struct error ignored;
    *db = NULL;
    TRY(path_of(store, settings->name, DRAFT, path, err));
    TRY(db_remove(path, err));
    enum status status = db_open(path, TABLES, CACHE_TABLES, db, err);
    if (status == STATUS_OK)
        status = fill(*db, settings, old, room, counts, err);
    if (status == STATUS_OK)
        status = put_in_place(store, settings->name, *db, err);
    if (status == STATUS_OK)
        return sync_folder(store, err);
    db_close(*db);
    *db = NULL;
    db_remove(path, &ignored);
    return status;
}

enum status cache_file_remove(const struct store *store, const char *cache, struct error *err)
{
    char path[PATH_MAX];
    int folder;
    TRY(path_of(store, cache, "", path, err));
    TRY(lock_folder(store, LOCK_EX, &folder, err));
    enum status status = db_remove(path, err);
    unlock_folder(&folder);
    return status == STATUS_OK ? sync_folder(store, err) : status;
}

void cache_file_remove_drafts(const struct store *store)
{
    struct arena arena = {0};
    struct error ignored;
    const char **files;
    char path[PATH_MAX];
    size_t count;
    list_ending(store, DRAFT, &arena, &files, &count, &ignored);
    for (size_t i = 0; i < count; i++)
        if (store_path(store, files[i], path, &ignored) == STATUS_OK)
            db_remove(path, &ignored);
    arena_close(&arena);
}
