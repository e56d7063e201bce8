/* Lists the records that are away, and matches files with them. */
#include "store/ingest/moves.h"

#include "store/records/content_match.h"

#include <stdlib.h>

struct away_record {
    const char *relative;
    struct view value; /* in the snapshot */
    const char *path;
    bool is_taken;
};

/* How well a record fits a file, from worst to best. */
enum fit { FIT_NONE, FIT_IF_TEXT_IS_SAME, FIT_WITHOUT_ENTRY, FIT_ENTRY, FIT_ENTRY_AND_FOLDER };

/* Whether `path` is `folder`, a slash and `below`. */
static bool is_joined(const char *path, const char *folder, const char *below)
{
    if (!path_is_within(path, folder))
        return false;
    path += strlen(folder);
    return !strcmp(path + (*path == '/'), below);
}

/* The name and the path that a file's data folder may have had. */
struct home {
    struct view name;
    struct view path;
};

/* The folder had no name, or else the first part of the relative path. Returns how many there are.
 */
static size_t list_homes(const char *path, const char *relative, struct home homes[2])
{
    const char *slash = strchr(relative, '/');
    size_t count = slash ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(path), below = strlen(i ? slash + 1 : relative);
        size = size > below ? size - below : 0;
        size -= size > 1 && path[size - 1] == '/';
        homes[i] = (struct home){{relative, i ? (size_t)(slash - relative) : 0}, {path, size}};
    }
    return count;
}

static bool is_away(const struct ingest_plan *plan, const char *path, const char *relative)
{
    struct home homes[2];
    for (size_t i = list_homes(path, relative, homes); i--;) {
        size_t found =
            spec_index_find(&plan->spec_index, SPEC_FOLDER, homes[i].name, homes[i].path);
        if (found == SIZE_MAX)
            continue;
        const struct data_folder *folder = &plan->spec->folders.items[found];
        const char *below = data_folder_below(folder, relative);
        if (below && is_joined(path, folder->path, below))
            return false;
    }
    return true;
}

/* A record of format 1 does not say what its folder was called, but its paths may: a name shows in
 * the relative path and not in the absolute one, unless it is also the folder's own. */
static bool had_name(const struct source *source, const char *name)
{
    if (*source->folder_alias)
        return !strcmp(source->folder_name, name);
    size_t size = strlen(source->path), relative_size = strlen(source->relative);
    return size <= relative_size || source->path[size - relative_size - 1] != '/' ||
           strcmp(source->path + size - relative_size, source->relative) != 0;
}

static bool is_given_alike(const struct data_folder *folder, const struct source *source)
{
    const char *below = data_folder_below(folder, source->relative);
    if (!below)
        return false;
    if (*folder->name && had_name(source, folder->name))
        return true;
    if (!folder->alias || !*folder->alias)
        return false;
    /* The second holds when a link has taken the old folder's place. */
    return (!strcmp(folder->alias, source->folder_alias) &&
            !strcmp(folder->name, source->folder_name)) ||
           is_joined(source->path, folder->alias, below);
}

/* The folder of the job's first place that was given as the record's was, or NULL. */
static const struct data_folder *find_alike(const struct ingest_plan *plan,
                                            const struct source *source)
{
    const struct spec_index *index = &plan->spec_index;
    const struct data_place *places = plan->spec->places;
    struct home homes[2];
    size_t first = SIZE_MAX;
    for (size_t i = list_homes(source->path, source->relative, homes); i--;) {
        struct view name = homes[i].name;
        const size_t found[] = {
            spec_index_find(index, SPEC_PLACE_BY_NAME, name, view_of("")),
            spec_index_find(index, SPEC_PLACE_BY_ALIAS, name, view_of(source->folder_alias)),
            spec_index_find(index, SPEC_PLACE_BY_ALIAS, name, homes[i].path),
        };
        for (size_t way = 0; way < COUNT_OF(found); way++)
            if (found[way] < first && is_given_alike(places[found[way]].folder, source))
                first = found[way];
    }
    return first == SIZE_MAX ? NULL : places[first].folder;
}

const char *moves_expected_path(struct ingest_plan *plan, const struct source *source)
{
    const struct data_folder *folder =
        is_away(plan, source->path, source->relative) ? find_alike(plan, source) : NULL;
    if (!folder)
        return source->path;
    return path_join(&plan->arena, view_of(folder->path),
                     data_folder_below(folder, source->relative));
}

static int compare_records(const void *a, const void *b)
{
    const struct away_record *left = a, *right = b;
    int order = strcmp(left->relative, right->relative);
    return order ? order : strcmp(left->path, right->path);
}

static enum status load(struct moves *moves, struct error *err)
{
    struct db_cursor cursor = {.txn = moves->txn, .table = TABLE_SOURCES, .unchecked = true};
    struct source source;
    while (db_cursor_next(&cursor))
        if (db_cursor_check(&cursor) && source_decode(cursor.value, &source, err) == STATUS_OK &&
            is_away(moves->plan, source.path, source.relative))
            bytes_put(&moves->records,
                      &(struct away_record){source.relative, cursor.value, source.path},
                      sizeof(struct away_record));
    TRY(db_cursor_finish(&cursor, bytes_status(&moves->records, err), err));
    size_t count = moves->records.size / sizeof(struct away_record);
    if (count)
        qsort(moves->records.data, count, sizeof(struct away_record), compare_records);
    moves->is_loaded = true;
    return STATUS_OK;
}

void moves_close(struct moves *moves)
{
    bytes_close(&moves->records);
}

/* The records of one relative path are `*count` in a row. */
static struct away_record *records_of(const struct moves *moves, const char *relative,
                                      size_t *count)
{
    struct away_record *records = (struct away_record *)moves->records.data;
    size_t total = moves->records.size / sizeof *records, low = 0;
    for (size_t high = total; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(records[middle].relative, relative) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (*count = 0; low + *count < total && !strcmp(records[low + *count].relative, relative);)
        ++*count;
    return *count ? records + low : NULL;
}

bool moves_has_taken(const struct moves *moves, const struct source *source)
{
    size_t count;
    const struct away_record *records = records_of(moves, source->relative, &count);
    for (size_t i = 0; i < count; i++)
        if (!strcmp(records[i].path, source->path))
            return records[i].is_taken;
    return false;
}

static bool has_same_bytes(struct ingest_plan *plan, const struct ingest_task *task,
                           const struct source *source)
{
    struct stat info;
    if (source->size != task->stamp.size || stat(source->path, &info) ||
        stamp_of(&info).modified_ns != source->modified_ns ||
        !content_match_files(source->path, task->place.path))
        return false;
    struct view home = path_parent(task->place.path);
    for (size_t i = 0; i < task->shard_count; i++) {
        const char *shard = task->shards[i].path;
        if (strncmp(shard, home.data, home.size + 1) != 0)
            return false;
        const char *old = path_join(&plan->arena, path_parent(source->path), shard + home.size + 1);
        if (!old || !content_match_files(old, shard))
            return false;
    }
    return true;
}

bool moves_has_same_files(struct ingest_plan *plan, const struct ingest_task *task,
                          const struct source *source)
{
    bool same_times = source->data_fingerprint ? source->data_fingerprint == task->data_fingerprint
                                               : source->size == task->stamp.size &&
                                                     source->modified_ns == task->stamp.modified_ns;
    return same_times ||
           (strcmp(source->path, task->place.path) != 0 && has_same_bytes(plan, task, source));
}

/* Whether the file starts with all frames of the record's trajectory, so that taking its place
 * drops none. What cannot be read does not match, and fails when its turn comes. */
static bool holds_its_frames(const struct moves *moves, const struct ingest_task *task,
                             const struct source *source)
{
    struct trajectory held;
    struct stamp stamp;
    struct error ignored;
    enum content_match match = CONTENT_DIFFERS;
    int fd = -1;
    bool holds = trajectory_find(moves->txn, view_of(source->name), &held, &ignored) == STATUS_OK &&
                 confinement_open(ingest_plan_folders(moves->plan), task->place.path, &fd, &stamp,
                                  &ignored) == STATUS_OK &&
                 content_match_trajectory(moves->plan->store, moves->txn, &held, fd, &match,
                                          &ignored) == STATUS_OK &&
                 match != CONTENT_DIFFERS;
    file_close(&fd);
    return holds;
}

/* A model at the top of an unnamed folder is called after that folder, so its name would mislead
 * about other weights from another. */
static bool follows_folder(const struct ingest_plan *plan, const struct ingest_task *task)
{
    return plan->spec->folders.are_served &&
           (strchr(task->place.relative, '/') || !file_type_is_named_by_folder(task->place.path));
}

/* It reads files only if that could give a better fit than `best`. */
static enum fit fit_of(const struct moves *moves, const struct ingest_task *task,
                       const struct source *source, bool has_entry, enum fit best)
{
    if (is_given_alike(task->place.folder, source))
        return has_entry ? FIT_ENTRY_AND_FOLDER : FIT_WITHOUT_ENTRY;
    enum fit fit = has_entry ? FIT_ENTRY : FIT_WITHOUT_ENTRY;
    if (fit <= best || source->kind != task->type.kind)
        return FIT_NONE;
    if (has_entry && source->kind == KIND_TRAJECTORY)
        return holds_its_frames(moves, task, source) ? fit : FIT_NONE;
    if ((has_entry && follows_folder(moves->plan, task)) ||
        moves_has_same_files(moves->plan, task, source))
        return fit;
    return source->kind == KIND_TRAJECTORY && source->size == task->stamp.size ? FIT_IF_TEXT_IS_SAME
                                                                               : FIT_NONE;
}

enum status moves_find(struct moves *moves, struct ingest_task *task, struct error *err)
{
    size_t count;
    struct away_record *chosen = NULL;
    struct source source;
    enum fit best = FIT_NONE;
    if (!moves->is_loaded)
        TRY(load(moves, err));
    struct away_record *records = records_of(moves, task->place.relative, &count);
    for (size_t i = 0; i < count; i++) {
        bool has_entry;
        if (records[i].is_taken)
            continue;
        TRY(source_decode(records[i].value, &source, err));
        TRY(source_has_entry(moves->txn, &source, &has_entry, err));
        enum fit fit = fit_of(moves, task, &source, has_entry, best);
        if (fit > best) {
            best = fit;
            chosen = &records[i];
        }
    }
    if (!chosen || (best == FIT_IF_TEXT_IS_SAME && !moves->plan->spec->is_scan))
        return STATUS_OK;
    TRY(source_decode(chosen->value, &source, err));
    const struct source *copy = source_copy(&source, &moves->plan->arena);
    chosen->is_taken = best > FIT_IF_TEXT_IS_SAME;
    if (chosen->is_taken)
        task->moved_from = copy;
    else
        task->deleted = copy;
    return copy ? STATUS_OK : error_no_memory(err);
}

/* Whether a served folder has another file at this one's relative path. */
static bool is_superseded(const struct ingest_plan *plan, const struct model_file *file,
                          struct arena *arena)
{
    struct data_place place;
    struct error ignored;
    return is_away(plan, file->path, file->relative) &&
           confinement_locate(&plan->spec->folders, file->relative, arena, &place, &ignored) ==
               STATUS_OK;
}

static enum status note_model(struct ingest_plan *plan, struct txn *txn, struct view name,
                              struct view record, struct arena *scratch, struct error *err)
{
    struct model model;
    struct model_file file;
    struct regions_note note = {.waits_for = ""};
    const char *before;
    TRY(registry_decode_model(record, &model, err));
    TRY(registry_source(txn, &model, &file, err));
    if (*file.path)
        return STATUS_OK;
    for (uint32_t i = 0; i < model.files && note.waits_for && !*note.waits_for; i++) {
        TRY(registry_file(txn, &model, i, scratch, &file, err));
        if (is_superseded(plan, &file, scratch))
            note.waits_for = arena_printf(&plan->arena,
                                          "the data folder of \"%s\" has moved since the model was "
                                          "registered; register its regions again",
                                          file.relative);
    }
    TRY(registry_waiting(txn, &model, &before, err));
    if (note.waits_for && !strcmp(note.waits_for, before))
        return STATUS_OK;
    note.id = model.id;
    note.name = arena_copy(&plan->arena, name);
    bytes_put(&plan->regions_array, &note, sizeof note);
    return note.name && note.waits_for ? bytes_status(&plan->regions_array, err)
                                       : error_no_memory(err);
}

enum status moves_note_regions(struct ingest_plan *plan, struct txn *txn, struct error *err)
{
    struct db_cursor cursor = {.txn = txn, .table = TABLE_MODELS, .unchecked = true};
    struct arena scratch = {0};
    enum status status = STATUS_OK;
    while (status == STATUS_OK && db_cursor_next(&cursor)) {
        if (db_cursor_check(&cursor))
            status = note_model(plan, txn, cursor.key, cursor.value, &scratch, err);
        /* Whoever reads a damaged model is told so. */
        status = status == STATUS_DAMAGED ? STATUS_OK : status;
        arena_reset(&scratch);
    }
    arena_close(&scratch);
    return db_cursor_finish(&cursor, status, err);
}
