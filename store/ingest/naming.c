/* A file takes the first of these names that is free: the one it had before, the one its type
 * prefers (see file_type_preferred_name), and its whole relative path. */
#include "store/ingest/naming.h"

#include "store/records/source.h"

enum { MAX_NAME_BYTES = 500 };

struct namer {
    struct ingest_plan *plan;
    struct txn *txn;
    const struct ingest_task **claims; /* by this plan; a hash table that is never half full */
    size_t slots;
};

/* The slot of the task that has claimed the name, or else a free one for it. */
static const struct ingest_task **find_claim(const struct namer *namer, enum file_kind kind,
                                             const char *name)
{
    size_t at = hash_64(view_of(name), 0) % namer->slots;
    for (const struct ingest_task *task; (task = namer->claims[at]); at = (at + 1) % namer->slots)
        if (task->type.kind == kind && !strcmp(task->name, name))
            break;
    return &namer->claims[at];
}

enum status naming_check(const char *name, struct error *err)
{
    struct view rest = view_of(name), segment;
    if (rest.size > MAX_NAME_BYTES)
        return error_set(err, STATUS_BAD_REQUEST, "a name has at most %d bytes, and this has %zu",
                         MAX_NAME_BYTES, rest.size);
    while (view_split(&rest, '/', &segment))
        if (!segment.size || view_is(segment, ".") || view_is(segment, ".."))
            return error_set(err, STATUS_BAD_REQUEST,
                             "\"%s\" cannot be a name: write one like runs/a, with no part that is "
                             "empty, \".\" or \"..\"",
                             name);
    return STATUS_OK;
}

/* Whether the task may have a name whose entry was read from `holder`. */
static bool may_take(const struct ingest_plan *plan, const struct ingest_task *task,
                     const char *holder)
{
    if (!strcmp(holder, task->place.path) ||
        (task->moved_from && !strcmp(holder, task->moved_from->path)))
        return true;
    /* A model is nothing without its file, but a trajectory outlives it and keeps its name. Uploads
     * and raw regions have no absolute path. */
    return task->type.kind == KIND_MODEL && holder[0] == '/' &&
           (ingest_plan_lists_as_lost(plan, holder) ||
            ingest_plan_has_lost(plan, KIND_MODEL, holder));
}

static enum status try_claim(struct namer *namer, struct ingest_task *task, const char *name,
                             bool *claimed, struct error *err)
{
    const struct ingest_task **claim = find_claim(namer, task->type.kind, name);
    const char *holder;
    *claimed = false;
    if (!*name || *claim)
        return STATUS_OK;
    TRY(source_path_of_name(namer->txn, task->type.kind, name, &holder, err));
    *claimed = !holder || may_take(namer->plan, task, holder);
    if (!*claimed)
        return STATUS_OK;
    task->name = name;
    *claim = task;
    return STATUS_OK;
}

static enum status name_file(struct namer *namer, struct ingest_task *task, struct error *err)
{
    const char *preferred =
        file_type_preferred_name(&task->place, task->type.kind, &namer->plan->arena);
    if (!preferred)
        return error_no_memory(err);
    const char *choices[] = {task->name, preferred, task->place.relative};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        bool claimed;
        TRY(try_claim(namer, task, choices[i], &claimed, err));
        if (claimed && i == COUNT_OF(choices) - 1)
            task->notice = arena_printf(
                &namer->plan->arena, "it is served as \"%s\", since \"%s\" belongs to another file",
                task->name, preferred);
        if (claimed)
            return naming_check(task->name, err);
    }
    return error_set(err, STATUS_CONFLICT,
                     "the names \"%s\" and \"%s\" belong to other files; delete one of those "
                     "entries, or give this file's folder a name with NAME=",
                     preferred, task->place.relative);
}

/* Names either the files of FIRST_FORMATS, which have the first claim, or the others. */
static enum status name_files(struct namer *namer, struct ingest_task *tasks, size_t count,
                              bool of_first_formats, struct error *err)
{
    const struct job_spec *spec = namer->plan->spec;
    for (struct ingest_task *task = tasks; task < tasks + count; task++)
        if (*spec->upload)
            task->name = spec->upload_name;
        else if (task->status == FILE_INGESTED &&
                 scan_formats_take(FIRST_FORMATS, task->type, task->place.path) ==
                     of_first_formats &&
                 name_file(namer, task, err) != STATUS_OK)
            TRY(ingest_plan_fail(namer->plan, task, err, err));
    return STATUS_OK;
}

enum status naming_assign(struct ingest_plan *plan, struct txn *txn, struct error *err)
{
    size_t count;
    struct ingest_task *tasks = ingest_plan_tasks(plan, &count);
    struct namer namer = {plan, txn, .slots = 2 * count + 1};
    namer.claims = arena_array(&plan->arena, namer.slots, sizeof(void *));
    enum status status = namer.claims ? STATUS_OK : error_no_memory(err);
    if (status == STATUS_OK)
        status = name_files(&namer, tasks, count, true, err);
    return status == STATUS_OK ? name_files(&namer, tasks, count, false, err) : status;
}
