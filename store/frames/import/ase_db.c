/* ASE's SQLite database, as a row of the table of importers.
 *
 * SQLite makes no file beside a database that it is told is immutable, but then ignores any log or
 * journal. So a database that has one is copied with it, and the copy is opened as usual. */
#include "base/file.h"
#include "store/frames/import/ase_atoms.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define refuse(err, ...) error_set(err, STATUS_BAD_FILE, __VA_ARGS__)

static const char MAGIC[] = "SQLite format 3"; /* with its NUL */
static const char *const JOURNALS[] = {"-wal", "-journal"};

/* A column that is not listed is a string, a number or an array of doubles, by its type. */
enum column_kind {
    COLUMN_PLAIN,
    COLUMN_DERIVED,
    COLUMN_REAL,
    COLUMN_INT32,
    COLUMN_BITS,
    COLUMN_JSON
};

static const struct {
    const char *name;
    enum column_kind kind;
} COLUMNS[] = {
    {"numbers", COLUMN_INT32},
    {"tags", COLUMN_INT32},
    {"pbc", COLUMN_BITS},
    {"energy", COLUMN_REAL},
    {"free_energy", COLUMN_REAL},
    {"magmom", COLUMN_REAL},
    {"constraints", COLUMN_JSON},
    {"calculator_parameters", COLUMN_JSON},
    {"key_value_pairs", COLUMN_JSON},
    {"data", COLUMN_JSON},
    {"natoms", COLUMN_DERIVED},
    {"fmax", COLUMN_DERIVED},
    {"smax", COLUMN_DERIVED},
    {"volume", COLUMN_DERIVED},
    {"mass", COLUMN_DERIVED},
    {"charge", COLUMN_DERIVED},
};

struct db_reader {
    struct import *import;
    char copy[PATH_MAX]; /* "" unless the database was copied */
    sqlite3 *db;
    sqlite3_stmt *rows;
    enum column_kind kinds[ASE_MAX_FIELDS];
    struct bytes scalar;
};

static bool has_magic(struct view start)
{
    return view_starts_with(start, (struct view){MAGIC, sizeof MAGIC});
}

static bool contains(struct view text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part));
}

/* ASE makes its table first, so that lies at the start, unless all are still in the log. */
static bool is_foreign(const char *path, struct view start)
{
    (void)path;
    return !has_magic(start) ||
           (view_contains_any_case(start, "create table") && !contains(start, "TABLE systems") &&
            !contains(start, "key_value_pairs"));
}

static enum status fail(const struct db_reader *reader, struct error *err)
{
    int code = sqlite3_errcode(reader->db);
    if (code == SQLITE_NOMEM)
        return error_no_memory(err);
    if (code == SQLITE_ERROR)
        return refuse(err, "it is an SQLite database, but not one of ASE's: %s",
                      sqlite3_errmsg(reader->db));
    return refuse(err, "the database is damaged after %" PRIu64 " rows: %s", reader->import->frames,
                  sqlite3_errmsg(reader->db));
}

static enum status copy_file(int from, int to, struct error *err)
{
    char block[32 << 10];
    ssize_t size;
    for (off_t at = 0; (size = pread(from, block, sizeof block, at)) > 0; at += size)
        TRY(file_write(to, (struct view){block, (size_t)size}, err));
    return size ? error_errno(err, errno, "cannot copy the database") : STATUS_OK;
}

static enum status copy_database(struct db_reader *reader, int journal, const char *suffix,
                                 struct error *err)
{
    char path[PATH_MAX + 16];
    int fd;
    TRY(import_create_scratch(reader->import, reader->copy, &fd, err));
    enum status status = copy_file(reader->import->fd, fd, err);
    file_close(&fd);
    TRY(status);
    snprintf(path, sizeof path, "%s%s", reader->copy, suffix);
    fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    status =
        fd < 0 ? error_errno(err, errno, "cannot copy the database") : copy_file(journal, fd, err);
    file_close(&fd);
    return status;
}

/* SQLite keeps its journals beside the file that any links lead to. */
static enum status copy_if_journalled(struct db_reader *reader, struct error *err)
{
    const struct import_request *request = reader->import->request;
    char real[PATH_MAX];
    if (reader->import->fd != request->fd || !import_real_path(reader->import, real))
        return STATUS_OK;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < COUNT_OF(JOURNALS) && status == STATUS_OK && !*reader->copy; i++) {
        struct stamp stamp = {0};
        int fd = import_open_beside(view_of(real), JOURNALS[i]);
        if (fd >= 0)
            status = file_stamp(fd, &stamp, err);
        else if (errno != ENOENT && errno != ENAMETOOLONG)
            status = error_errno(err, errno, "cannot read its %s file", JOURNALS[i]);
        if (stamp.size)
            status = copy_database(reader, fd, JOURNALS[i], err);
        file_close(&fd);
    }
    return status;
}

/* SQLite would take the missing part of a last page for zeros. */
static enum status check_size(struct import *import, struct error *err)
{
    char header[100];
    if (import->size < sizeof header)
        return import_cut(import, 0, "its header", err);
    TRY(file_read(import->fd, 0, header, sizeof header, err));
    uint64_t page = big_endian_load(header + 16, 2), pages = big_endian_load(header + 28, 4);
    uint64_t size = (page == 1 ? 65536 : page) * pages;
    bool is_current = !memcmp(header + 24, header + 92, 4);
    if (!is_current || import->size >= size)
        return STATUS_OK;
    return refuse(err, "the database has %" PRIu64 " of its %" PRIu64 " bytes; was it cut short?",
                  import->size, size);
}

static enum status open_database(struct db_reader *reader, struct error *err)
{
    char uri[64];
    TRY(copy_if_journalled(reader, err));
    if (!*reader->copy)
        TRY(check_size(reader->import, err));
    snprintf(uri, sizeof uri, "file:/proc/self/fd/%d?immutable=1", reader->import->fd);
    int flags = *reader->copy ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY | SQLITE_OPEN_URI;
    if (sqlite3_open_v2(*reader->copy ? reader->copy : uri, &reader->db,
                        flags | SQLITE_OPEN_NOMUTEX, NULL))
        return fail(reader, err);
    /* The file's schema is not trusted to say what to run. */
    sqlite3_db_config(reader->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(reader->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(reader->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(reader->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_drop_modules(reader->db, NULL);
    sqlite3_limit(reader->db, SQLITE_LIMIT_LENGTH, FRAME_MAX_BYTES);
    if (sqlite3_exec(reader->db, "PRAGMA cell_size_check=ON; PRAGMA mmap_size=0", NULL, NULL,
                     NULL) ||
        sqlite3_prepare_v2(reader->db, "SELECT * FROM systems ORDER BY rowid", -1, &reader->rows,
                           NULL))
        return fail(reader, err);
    return STATUS_OK;
}

static enum status find_columns(struct db_reader *reader, struct error *err)
{
    int count = sqlite3_column_count(reader->rows);
    for (int i = 0; i < count; i++) {
        const char *name = sqlite3_column_name(reader->rows, i);
        if (!name)
            return error_no_memory(err);
        if (i == ASE_MAX_FIELDS || (!i && strcmp(name, "id") != 0))
            return refuse(err, "it is an SQLite database, but its table \"systems\" is not ASE's");
        for (size_t row = 0; row < COUNT_OF(COLUMNS); row++)
            if (!strcmp(COLUMNS[row].name, name))
                reader->kinds[i] = COLUMNS[row].kind;
    }
    return STATUS_OK;
}

/* `data` is the offset of its JSON, its arrays, and that JSON. */
static enum status read_blob(struct import *import, struct view blob, enum column_kind kind,
                             struct ase_value *value, struct error *err)
{
    if (kind == COLUMN_JSON) {
        uint64_t offset = reader_u64(&(struct reader){blob});
        if (offset > blob.size)
            return refuse(err, "its JSON lies outside it");
        value->blob = blob;
        return ase_json_parse(&import->arena, view_after(blob, offset), &value->json, err);
    }
    /* Python's sqlite3 stores a NumPy float32 as its bytes, and old databases do so with `magmom`.
     */
    if (kind == COLUMN_REAL && (blob.size == sizeof(float) || blob.size == sizeof(double))) {
        value->array = (struct ase_array){'f', blob.size, .count = 1, .bytes = blob.data};
        return STATUS_OK;
    }
    size_t item = kind == COLUMN_INT32 ? sizeof(int32_t) : sizeof(double), count = blob.size / item;
    value->array = (struct ase_array){
        kind == COLUMN_INT32 ? 'i' : 'f', item, false, 1, {count}, count, count ? blob.data : ""};
    return blob.size % item ? refuse(err, "its %zu bytes are no array", blob.size) : STATUS_OK;
}

static enum status read_value(struct db_reader *reader, int column, struct ase_value *value,
                              struct error *err)
{
    sqlite3_stmt *row = reader->rows;
    enum column_kind kind = reader->kinds[column];
    int type = sqlite3_column_type(row, column);
    struct bulk_json json = {.out = &reader->scalar};
    reader->scalar.size = 0;
    if (type == SQLITE_FLOAT) {
        bulk_json_double(&json, NULL, sqlite3_column_double(row, column));
    } else if (type == SQLITE_INTEGER && kind == COLUMN_BITS) {
        bulk_json_array(&json, NULL);
        for (int axis = 0; axis < 3; axis++)
            bulk_json_bool(&json, NULL, sqlite3_column_int(row, column) >> axis & 1);
        bulk_json_array_end(&json);
    } else if (type == SQLITE_INTEGER) {
        bulk_json_i64(&json, NULL, sqlite3_column_int64(row, column));
    } else {
        struct view bytes = {sqlite3_column_blob(row, column), 0};
        bytes.size = bytes.data ? (size_t)sqlite3_column_bytes(row, column) : 0;
        if (type == SQLITE_BLOB)
            return read_blob(reader->import, bytes, kind, value, err);
        if (kind == COLUMN_JSON)
            return ase_json_parse(&reader->import->arena, bytes, &value->json, err);
        bulk_json_view(&json, NULL, bytes);
    }
    TRY(bytes_status(&reader->scalar, err));
    return ase_json_parse(&reader->import->arena, bytes_view(&reader->scalar), &value->json, err);
}

static enum status read_row(struct db_reader *reader, struct error *err)
{
    struct ase_atoms atoms;
    atoms.count = 0;
    for (int i = 0; i < sqlite3_column_count(reader->rows); i++) {
        if (reader->kinds[i] == COLUMN_DERIVED ||
            sqlite3_column_type(reader->rows, i) == SQLITE_NULL)
            continue;
        struct ase_value value = {0};
        const char *name = sqlite3_column_name(reader->rows, i);
        if (read_value(reader, i, &value, err) != STATUS_OK)
            return error_context(err, "%s", name);
        TRY(ase_atoms_add(&atoms, view_of(strcmp(name, "username") ? name : "user"), value, err));
    }
    return ase_atoms_emit(&atoms, reader->import, err);
}

static int warn_of_extra(void *import, int count, char **values, char **names)
{
    (void)count, (void)names;
    warnings_add(((struct import *)import)->warnings, "the database's %.100s is left out",
                 values[0] ? values[0] : "external table");
    return 0;
}

static enum status read_rows(struct db_reader *reader, struct error *err)
{
    int code;
    TRY(open_database(reader, err));
    TRY(find_columns(reader, err));
    for (int64_t last = INT64_MIN, id; (code = sqlite3_step(reader->rows)) == SQLITE_ROW;
         last = id) {
        id = sqlite3_column_int64(reader->rows, 0);
        if (id <= last)
            return refuse(err, "the database is damaged: row %" PRId64 " follows row %" PRId64, id,
                          last);
        if (read_row(reader, err) != STATUS_OK)
            return error_context(err, "row %" PRId64, id);
    }
    if (code != SQLITE_DONE)
        return fail(reader, err);
    sqlite3_exec(reader->db,
                 "SELECT CASE name WHEN 'metadata' THEN 'own metadata' "
                 "ELSE 'external table ' || value END FROM information "
                 "WHERE name IN ('metadata', 'external_table_name') AND value != '{}' LIMIT 8",
                 warn_of_extra, reader->import, NULL);
    return STATUS_OK;
}

static enum status read_db(struct import *import, struct error *err)
{
    static const char *const COPIES[] = {"", "-wal", "-shm", "-journal"};
    struct db_reader reader = {import};
    enum status status = read_rows(&reader, err);
    sqlite3_finalize(reader.rows);
    sqlite3_close(reader.db);
    bytes_close(&reader.scalar);
    for (size_t i = 0; *reader.copy && i < COUNT_OF(COPIES); i++) {
        char path[PATH_MAX + 16];
        snprintf(path, sizeof path, "%s%s", reader.copy, COPIES[i]);
        unlink(path);
    }
    return status;
}

const struct importer IMPORTER_ASE_DB = {
    .name = "ase-db",
    .patterns = {"*.db"},
    .has_magic = has_magic,
    .is_foreign = is_foreign,
    .needs_seeking = true,
    .takes_unit_options = true,
    .read = read_db,
};
