/* Tells which kind of repository a name means, and passes each question on to that kind. */
#include "store/hub/repository.h"

#include "store/hub/cached_repository.h"
#include "store/hub/dropped_models.h"
#include "store/hub/plain_repository.h"

static enum status refuse_if_deleted(struct txn *txn, const struct repository *repository,
                                     struct error *err)
{
    bool are_deleted;
    TRY(dropped_models_are_deleted(txn, repository, &are_deleted, err));
    if (!are_deleted)
        return STATUS_OK;
    return error_set(err, STATUS_NOT_FOUND,
                     "the models of \"%.200s\" have been deleted, and it is served again once one "
                     "is ingested",
                     repository->name);
}

enum status repository_find(struct txn *txn, const struct data_folders *folders, const char *name,
                            struct arena *arena, struct repository *repository, struct error *err)
{
    *repository = (struct repository){folders, arena, name};
    TRY(plain_repository_find_root(txn, name, repository, err));
    if (repository->root)
        TRY(cached_repository_find(name, repository, err));
    if (repository->cache)
        return STATUS_OK;
    TRY(plain_repository_list(txn, name, repository, err));
    if (repository->count)
        return STATUS_OK;
    /* A cache serves a repository even if none of its files is a model that slabd can read. */
    TRY(cached_repository_find(name, repository, err));
    if (repository->cache)
        return refuse_if_deleted(txn, repository, err);
    TRY(dropped_models_find_unreadable(txn, repository, err));
    if (repository->waits_for)
        return STATUS_OK;
    return error_set(err, STATUS_NOT_FOUND,
                     "no Hub cache holds \"%.200s\", and no folder of that name holds a registered "
                     "model",
                     name);
}

enum status repository_check_out(struct repository *repository, const char *revision,
                                 struct error *err)
{
    return repository->cache ? cached_repository_check_out(repository, revision, err)
                             : plain_repository_check_out(repository, revision, err);
}

const struct repository_file *repository_file(const struct repository *repository, const char *path)
{
    return repository_files_find(repository->files, repository->count, path);
}

bool repository_knows_absent(const struct repository *repository, const char *path)
{
    return !repository->is_partial || cached_repository_notes_absent(repository, path);
}

enum status repository_check_file(const struct repository *repository,
                                  const struct repository_file *file, struct error *err)
{
    struct stamp stamp;
    int fd;
    /* Where registered weights lie was checked when they were registered. */
    if (file->origin == ORIGIN_REGISTRY)
        return STATUS_OK;
    if (confinement_open(repository->folders, file->file.path, &fd, &stamp, err) != STATUS_OK)
        return error_context(err, "\"%s\"", file->file.relative);
    file_close(&fd);
    if (!stamp_equals(stamp, file->file.stamp))
        return error_set(err, STATUS_CONFLICT, "\"%s\" is being changed; try again",
                         file->file.relative);
    stamp_settle(stamp);
    return STATUS_OK;
}

enum status repository_list_refs(struct repository *repository, struct repository_ref **refs,
                                 size_t *count, struct error *err)
{
    if (repository->cache)
        return cached_repository_list_refs(repository, refs, count, err);
    TRY(plain_repository_check_out(repository, "main", err));
    *count = 1;
    *refs = arena_alloc(repository->arena, sizeof **refs);
    if (!*refs)
        return error_no_memory(err);
    (*refs)->name = "main";
    memcpy((*refs)->commit, repository->commit, HUB_ID_SIZE);
    return STATUS_OK;
}
