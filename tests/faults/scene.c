/* Builds the data folder and the store that the fault tests start from, and checks them afterwards.
 */
#include "tests/faults/scene.h"

#include "store/frames/catalog/text_reader.h"
#include "store/records/entry_check.h"
#include "store/records/job.h"
#include "store/tensors/registry/model_reader.h"
#include "tests/support/unit.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

static void put_con(int frames, int seed, struct bytes *text)
{
    for (int i = 0; i < frames; i++)
        bytes_printf(text,
                     "frame\n%d\n10 11 12\n90 90 90\n0 0\n0 0 0\n1\n2\n63.546\nCu\n"
                     "Coordinates of Component 1\n%d.25 1.50 2.75 0 0\n3.00 %d.50 1.25 1 1\n",
                     i, seed, i % 11);
}

void scene_open(const char *root, struct scene *scene)
{
    *scene = (struct scene){0};
    snprintf(scene->root, sizeof scene->root, "%s", root);
    snprintf(scene->data, sizeof scene->data, "%s/data", root);
    snprintf(scene->store, sizeof scene->store, "%s/store", root);
    snprintf(scene->copy, sizeof scene->copy, "%s/copy", root);
    put_con(66, 1, &scene->kept);
    put_con(130, 2, &scene->changed[OLD]);
    put_con(70, 3, &scene->changed[NEW]);
    for (int i = 0; i < 3; i++)
        bytes_printf(&scene->packed, "1\nProperties=species:S:1:pos:R:3 energy=-%d.5\nH 0 1.5 2\n",
                     i);
}

void scene_close(struct scene *scene)
{
    bytes_close(&scene->kept);
    bytes_close(&scene->changed[OLD]);
    bytes_close(&scene->changed[NEW]);
    bytes_close(&scene->packed);
}

struct view scene_model(void)
{
    static const char MODEL[] =
        "\x35\0\0\0\0\0\0\0"
        "{\"w\":{\"dtype\":\"U8\",\"shape\":[4],\"data_offsets\":[0,4]}}wxyz";
    return (struct view){MODEL, sizeof MODEL - 1};
}

static void write_file(const char *folder, const char *name, struct view content)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(content.data, 1, content.size, file), content.size);
    fclose(file);
}

void scene_write_data(const struct scene *scene, enum age age)
{
    char packed[512];
    mkdir(scene->data, 0700);
    write_file(scene->data, "changed.con", bytes_view(&scene->changed[age]));
    if (age == OLD) {
        write_file(scene->data, "kept.con", bytes_view(&scene->kept));
        return;
    }
    size_t size = ZSTD_compress(packed, sizeof packed, scene->packed.data, scene->packed.size, 1);
    write_file(scene->data, "packed.xyz.zst", (struct view){packed, size});
    write_file(scene->data, "m.safetensors", scene_model());
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    return remove(path);
}

void scene_remove(const char *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void copy_environments(const char *from, const char *to)
{
    DIR *entries = opendir(from);
    struct bytes content = {0};
    struct error err;
    struct stat info;
    assert_non_null(entries);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (!view_ends_with_any_case(view_of(entry->d_name), ".mdb"))
            continue;
        int fd = openat(dirfd(entries), entry->d_name, O_RDONLY);
        assert_int_equal(fstat(fd, &info), 0);
        size_t size = (size_t)info.st_size;
        assert_int_equal(file_read(fd, 0, bytes_reserve(&content, size), size, &err), STATUS_OK);
        write_file(to, entry->d_name, (struct view){content.data, size});
        file_close(&fd);
    }
    bytes_close(&content);
    closedir(entries);
}

void scene_save(const struct scene *scene)
{
    copy_environments(scene->store, scene->root);
}

void scene_restore(const struct scene *scene)
{
    copy_environments(scene->root, scene->store);
    scene_remove(scene->copy);
}

static enum status read_all(struct text_reader *reader, const char *name,
                            const struct bytes *expected, struct arena *arena, struct error *err)
{
    struct frame frame;
    TRY(trajectory_find(reader->frames->catalog, view_of(name), &reader->trajectory, err));
    assert_int_equal(reader->trajectory.bytes, expected->size);
    char *text = arena_alloc(arena, expected->size);
    if (!text)
        return error_no_memory(err);
    TRY(text_reader_read(reader, 0, text, expected->size, err));
    assert_memory_equal(text, expected->data, expected->size);
    return frame_reader_arrays(reader->frames, &reader->trajectory, 1, arena, &frame, err);
}

enum status scene_read(const struct store *store, const char *name, const struct bytes *expected,
                       struct error *err)
{
    struct txn txn;
    struct arena arena = {0};
    struct frame_reader frames = {.store = store, .catalog = &txn};
    struct text_reader reader = {.frames = &frames};
    TRY(txn_read(store->catalog, &txn, err));
    enum status status = read_all(&reader, name, expected, &arena, err);
    arena_close(&arena);
    text_reader_close(&reader);
    frame_reader_close(&frames);
    txn_close(&txn);
    return status;
}

static enum status check_entry(const struct store *store, const struct db_cursor *entry,
                               struct error *err)
{
    struct trajectory trajectory;
    struct job job;
    if (entry->table == TABLE_MODELS)
        return entry_check_model(entry->txn, entry->key, err);
    if (entry->table == TABLE_JOBS) {
        TRY(job_load(store, (uint32_t)big_endian_load(entry->key.data, 4), &job, err));
        assert_true(job_has_ended(&job));
    }
    if (entry->table != TABLE_TRAJECTORIES)
        return STATUS_OK;
    TRY(trajectory_decode(entry->key, entry->value, &trajectory, err));
    return entry_check_trajectory(store, entry->txn, &trajectory, CHECK_TEXT, err);
}

void scene_assert_sound(const struct store *store)
{
    struct error err;
    struct txn txn;
    enum status status = txn_read(store->catalog, &txn, &err);
    for (unsigned table = 0; table < CATALOG_TABLES && status == STATUS_OK; table++) {
        struct db_cursor cursor = {.txn = &txn, .table = table};
        while (status == STATUS_OK && db_cursor_next(&cursor))
            status = check_entry(store, &cursor, &err);
        status = db_cursor_finish(&cursor, status, &err);
    }
    txn_close(&txn);
    assert_string_equal(status == STATUS_OK ? "" : err.message, "");
}

uint64_t scene_count(struct db *db, unsigned table)
{
    struct error err;
    struct txn txn;
    uint64_t count = 0;
    assert_int_equal(txn_read(db, &txn, &err), STATUS_OK);
    assert_int_equal(table_count(&txn, table, &count, &err), STATUS_OK);
    txn_close(&txn);
    return count;
}
