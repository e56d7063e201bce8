/* The plan's memory, and the questions about it that discovery, naming and publishing share. */
#include "store/ingest/ingest_plan.h"

#include "store/detect/hub_cache.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

const struct data_folders *ingest_plan_folders(const struct ingest_plan *plan)
{
    return *plan->spec->upload ? NULL : &plan->spec->folders;
}

static bool is_fault_of_file(enum status status)
{
    return status == STATUS_BAD_FILE || status == STATUS_FORBIDDEN || status == STATUS_NOT_FOUND ||
           status == STATUS_CONFLICT || status == STATUS_TOO_LARGE || status == STATUS_IO ||
           status == STATUS_BAD_REQUEST;
}

/* Whether a fault can go away while the fingerprint stays, as when a mount comes back. A missing
 * permission is left out, or else every scan would make a job for that file. */
static bool may_be_transient(const struct ingest_task *task, enum status status)
{
    return task->was_reached &&
           (status == STATUS_IO || (status == STATUS_NOT_FOUND && task->trajectory)) &&
           (!access(task->place.path, R_OK) || errno != EACCES);
}

enum status ingest_plan_fail(struct ingest_plan *plan, struct ingest_task *task,
                             const struct error *cause, struct error *err)
{
    if (!is_fault_of_file(cause->status)) {
        *err = *cause;
        return error_status(err);
    }
    if (task->status == FILE_FAILED && task->line <= cause->line)
        return STATUS_OK;
    task->status = FILE_FAILED;
    task->should_retry |= may_be_transient(task, cause->status);
    task->is_conflict = cause->status == STATUS_CONFLICT;
    task->line = cause->line;
    task->error = arena_copy(&plan->arena, view_of(cause->message));
    return task->error ? STATUS_OK : error_no_memory(err);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void ingest_plan_sort_shards(struct ingest_plan *plan)
{
    size_t count = plan->shard_array.size / sizeof(char *);
    if (count)
        qsort(plan->shard_array.data, count, sizeof(char *), compare_paths);
}

bool ingest_plan_has_shard(const struct ingest_plan *plan, const char *path)
{
    size_t count = plan->shard_array.size / sizeof(char *);
    /* The first file of a GGUF split lists itself, but stands for the model. */
    return count && bsearch(&path, plan->shard_array.data, count, sizeof(char *), compare_paths) &&
           !file_type_is_index(file_type_of_path(path));
}

static int compare_lost(const void *a, const void *b)
{
    return strcmp(((const struct lost_file *)a)->path, ((const struct lost_file *)b)->path);
}

void ingest_plan_sort_lost(struct ingest_plan *plan)
{
    size_t count;
    struct lost_file *lost = ingest_plan_lost_files(plan, &count);
    if (count)
        qsort(lost, count, sizeof *lost, compare_lost);
}

bool ingest_plan_lists_as_lost(const struct ingest_plan *plan, const char *path)
{
    size_t count;
    const struct lost_file *lost = ingest_plan_lost_files(plan, &count);
    return count && bsearch(&(struct lost_file){path}, lost, count, sizeof *lost, compare_lost);
}

enum status ingest_plan_note(struct ingest_plan *plan, const struct ingest_task *task,
                             const struct source *source, const char *waits_for, struct error *err)
{
    struct ingest_task *copy = arena_alloc(&plan->arena, sizeof *copy);
    struct source_note note = {copy, arena_copy(&plan->arena, view_of(source->path)),
                               source->fingerprint, waits_for};
    if (!copy || !note.path)
        return error_no_memory(err);
    *copy = *task;
    bytes_put(&plan->note_array, &note, sizeof note);
    return bytes_status(&plan->note_array, err);
}

bool ingest_file_is_gone(const char *path)
{
    struct stat info;
    return stat(path, &info) && (errno == ENOENT || errno == ENOTDIR);
}

bool ingest_plan_has_lost(const struct ingest_plan *plan, enum file_kind kind, const char *path)
{
    return ingest_file_is_gone(path) ||
           (kind == KIND_MODEL && (ingest_plan_has_shard(plan, path) || hub_cache_is_stale(path)));
}

/* A job may have millions of tasks, so they live in the arena, which spills to a file. */
static bool grow_tasks(struct bytes *array, size_t capacity)
{
    struct ingest_plan *plan =
        (struct ingest_plan *)((char *)array - offsetof(struct ingest_plan, task_array));
    char *data = arena_alloc(&plan->arena, capacity);
    if (!data)
        return false;
    if (array->size)
        memcpy(data, array->data, array->size);
    array->data = data;
    array->capacity = capacity;
    return true;
}

void ingest_plan_init(struct ingest_plan *plan, const struct store *store,
                      const struct job_spec *spec)
{
    *plan = (struct ingest_plan){
        .arena.spill = store->path, .store = store, .spec = spec, .task_array.grow = grow_tasks};
}

void ingest_plan_close(struct ingest_plan *plan)
{
    bytes_close(&plan->lost_array);
    bytes_close(&plan->note_array);
    bytes_close(&plan->regions_array);
    bytes_close(&plan->shard_array);
    arena_close(&plan->arena);
}
