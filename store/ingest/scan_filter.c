/* Decides which files of a folder become tasks. */
#include "store/ingest/scan_filter.h"

#include "store/files/compression.h"

#include <fnmatch.h>

enum status scan_filter_start(struct ingest_plan *plan, struct error *err)
{
    struct txn txn;
    TRY(txn_read(plan->store->catalog, &txn, err));
    enum status status = scan_formats_read(&txn, plan->formats, err);
    txn_close(&txn);
    return status;
}

/* A file that cannot be opened is left to fail by name. */
static bool is_foreign(const struct ingest_plan *plan, const struct data_place *place,
                       struct file_type type)
{
    struct stamp stamp;
    struct error ignored;
    int fd = -1;
    bool foreign = file_type_has_common_name(type) &&
                   confinement_open(ingest_plan_folders(plan), place->path, &fd, &stamp,
                                    &ignored) == STATUS_OK &&
                   file_type_is_foreign(type, place->path, fd, stamp.size);
    file_close(&fd);
    return foreign;
}

bool scan_filter_takes(struct ingest_plan *plan, const struct data_place *place)
{
    struct file_type type = file_type_of_path(place->path);
    bool takes = type.kind && scan_formats_take(plan->formats, type, place->path) &&
                 !is_foreign(plan, place, type);
    if (!takes)
        skipped_add(&plan->skipped, place->path);
    return takes;
}

static bool is_found_as(const struct ingest_task *task, const char *name)
{
    struct view last = view_of(path_last(task->place.path));
    compression_take_suffix(&last);
    return !task->is_named && view_is(last, name);
}

/* The vasprun.xml beside an OUTCAR, which comes after it in the order of paths; or NULL. */
static struct ingest_task *find_vasprun(struct ingest_task *outcar, const struct ingest_task *end)
{
    const char *relative = outcar->place.relative;
    struct view folder = {relative, (size_t)(path_last(relative) - relative)};
    for (struct ingest_task *task = outcar + 1;
         task < end && view_starts_with(view_of(task->place.relative), folder); task++)
        if (is_found_as(task, "vasprun.xml") &&
            view_equals(path_parent(task->place.path), path_parent(outcar->place.path)))
            return task;
    return NULL;
}

/* An entry that was deleted counts, or the run would come back under its other name. So does one
 * from before the file was compressed or its data folder moved. */
static bool was_ingested(struct ingest_plan *plan, struct txn *txn, const struct ingest_task *task)
{
    struct source source;
    struct trajectory trajectory;
    struct error ignored;
    if (source_find(txn, task->place.path, task->place.relative, &source, &ignored) == STATUS_OK &&
        *source.name)
        return true;
    const char *name = file_type_preferred_name(&task->place, KIND_TRAJECTORY, &plan->arena);
    return name && trajectory_find(txn, view_of(name), &trajectory, &ignored) == STATUS_OK;
}

static void choose_one(struct ingest_plan *plan, struct txn *txn, struct ingest_task *outcar,
                       struct ingest_task *vasprun)
{
    if (!was_ingested(plan, txn, outcar))
        outcar->is_skipped = true;
    else if (!was_ingested(plan, txn, vasprun))
        vasprun->is_skipped = true;
}

static bool is_deepmd_array(const struct ingest_task *task)
{
    return task->type.kind == KIND_MODEL && !fnmatch("*/set.[0-9]*/coord.npy", task->place.path, 0);
}

enum status scan_filter_finish(struct ingest_plan *plan, struct error *err)
{
    size_t count, kept = 0;
    struct ingest_task *tasks = ingest_plan_tasks(plan, &count), *vasprun;
    struct txn txn;
    TRY(txn_read(plan->store->catalog, &txn, err));
    for (size_t i = 0; i < count; i++) {
        if (is_found_as(&tasks[i], "OUTCAR") && (vasprun = find_vasprun(&tasks[i], tasks + count)))
            choose_one(plan, &txn, &tasks[i], vasprun);
        if (is_deepmd_array(&tasks[i]))
            tasks[i].notice = "this folder is DeePMD's, and its .npy files are served as arrays, "
                              "not as frames; for frames, convert it to extended XYZ with dpdata";
        if (tasks[i].is_skipped)
            skipped_add(&plan->skipped, tasks[i].place.path);
        else
            tasks[kept++] = tasks[i];
    }
    txn_close(&txn);
    plan->task_array.size = kept * sizeof *tasks;
    return STATUS_OK;
}
