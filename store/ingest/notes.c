/* Changes records of sources, and the entries that they made, without reading any file. */
#include "store/ingest/notes.h"

enum { NOTES_PER_COMMIT = 4096 };

void notes_describe_file(const struct ingest_task *task, struct source *source)
{
    const struct data_folder *folder = task->place.folder;
    source->path = task->place.path;
    source->relative = task->place.relative;
    source->folder_name = folder ? folder->name : "";
    source->folder_alias = folder ? folder->alias : "";
    source->fingerprint = task->fingerprint;
    source->waiting_fingerprint = 0;
}

enum status notes_update_source(struct txn *txn, const struct ingest_task *task, const char *path,
                                struct error *err)
{
    struct source source;
    enum status status = source_find(txn, path, task->place.relative, &source, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    /* What failed is what the record describes, unless the file is another by now. */
    source.failed &= ingest_task_is_as_recorded(task, &source);
    notes_describe_file(task, &source);
    if (!source.failed) {
        source.size = task->stamp.size;
        source.modified_ns = task->stamp.modified_ns;
        source.data_fingerprint = task->data_fingerprint;
    }
    TRY(source_put(txn, &source, err));
    return strcmp(path, task->place.path) ? source_remove(txn, path, task->place.relative, err)
                                          : STATUS_OK;
}

static enum status write_source_note(struct txn *txn, const struct source_note *note,
                                     struct error *err)
{
    struct source source;
    struct model model;
    bool has_entry;
    enum status status = source_find(txn, note->path, note->task->place.relative, &source, err);
    if (status != STATUS_OK || source.fingerprint != note->fingerprint)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    if (!note->waits_for)
        return notes_update_source(txn, note->task, note->path, err);
    TRY(source_has_entry(txn, &source, &has_entry, err));
    if (!has_entry)
        return STATUS_OK;
    TRY(registry_find_model(txn, view_of(source.name), &model, err));
    source.waiting_fingerprint = note->task->fingerprint;
    TRY(source_put(txn, &source, err));
    return registry_set_waiting(txn, &model, note->waits_for, err);
}

static enum status write_regions_note(struct txn *txn, const struct regions_note *note,
                                      struct error *err)
{
    struct model model;
    enum status status = registry_find_model(txn, view_of(note->name), &model, err);
    if (status != STATUS_OK || model.id != note->id)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    return registry_set_waiting(txn, &model, note->waits_for, err);
}

enum status notes_write(const struct ingest_plan *plan, struct error *err)
{
    const struct source_note *sources = (const struct source_note *)plan->note_array.data;
    const struct regions_note *regions = (const struct regions_note *)plan->regions_array.data;
    size_t source_count = plan->note_array.size / sizeof *sources;
    size_t count = source_count + plan->regions_array.size / sizeof *regions;
    for (size_t i = 0; i < count;) {
        struct txn txn;
        enum status status = STATUS_OK;
        TRY(txn_write(plan->store->catalog, &txn, err));
        for (size_t end = i + NOTES_PER_COMMIT; i < count && i < end && status == STATUS_OK; i++)
            status = i < source_count ? write_source_note(&txn, &sources[i], err)
                                      : write_regions_note(&txn, &regions[i - source_count], err);
        TRY(txn_finish(&txn, status, err));
    }
    return STATUS_OK;
}

/* The record of an entry that was deleted outlasts its file, so that a folder which is away for a
 * while does not bring the entry back. A model whose name another file took was not deleted. */
static bool was_deleted(const struct source *source, const char *holder)
{
    return *source->name && (!holder || holder[0] != '/' || source->kind == KIND_TRAJECTORY);
}

static enum status drop_lost_file(struct txn *txn, const struct lost_file *lost, bool prune,
                                  struct error *err)
{
    struct source source;
    struct trajectory trajectory;
    char name[DB_MAX_KEY + 1];
    const char *holder;
    enum status status = source_find(txn, lost->path, lost->relative, &source, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    TRY(source_path_of_name(txn, source.kind, source.name, &holder, err));
    bool has_entry = holder && !strcmp(holder, source.path);
    *stpncpy(name, source.name, DB_MAX_KEY) = '\0';
    if (prune || (has_entry ? source.kind == KIND_MODEL : !was_deleted(&source, holder))) {
        if (has_entry)
            TRY(source.kind == KIND_MODEL ? registry_remove(txn, name, err)
                                          : trajectory_remove(txn, view_of(name), err));
        return source_remove(txn, lost->path, lost->relative, err);
    }
    source.fingerprint = 0;
    TRY(source_put(txn, &source, err));
    if (!has_entry)
        return STATUS_OK;
    TRY(trajectory_find(txn, view_of(name), &trajectory, err));
    trajectory.missing = true;
    return trajectory_publish(txn, &trajectory, err);
}

enum status notes_drop_lost_files(struct txn *txn, const struct ingest_plan *plan,
                                  struct error *err)
{
    size_t count;
    const struct lost_file *lost = ingest_plan_lost_files(plan, &count);
    for (size_t i = 0; i < count; i++)
        TRY(drop_lost_file(txn, &lost[i], plan->spec->options.prune, err));
    return STATUS_OK;
}
