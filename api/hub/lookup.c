/* Hub clients go by X-Error-Code, and not by the status. With RevisionNotFound or EntryNotFound
 * they fail. With any other error they take the Hub to be down, and silently use what they have
 * cached. */
#include "api/hub/lookup.h"

#include "server/reply.h"

const char *hub_capture(const struct request *req, const char *placeholder)
{
    struct view text = request_capture(req, placeholder);
    return strlen(text.data) == text.size ? text.data : "/";
}

/* `missing` is the code for STATUS_NOT_FOUND. A conflict must not leave a client on old weights. */
static enum status reply_refusal(struct request *req, enum status status, const char *missing,
                                 struct error *err)
{
    if (status != STATUS_NOT_FOUND && status != STATUS_CONFLICT)
        return status;
    reply_header(req, "X-Error-Code", status == STATUS_CONFLICT ? "RevisionNotFound" : missing);
    return reply_problem(req, status == STATUS_CONFLICT ? 409 : 404, err->message, err);
}

static enum status find(struct request *req, const char *name, struct repository *repository,
                        struct error *err)
{
    struct txn *txn;
    struct error upload_fault;
    enum status refreshed = api_refresh_upload(req, view_of(name), &upload_fault);
    TRY(api_snapshot(req, &txn, err));
    enum status status =
        repository_find(txn, api_of(req)->folders, name, request_arena(req), repository, err);
    txn_close(txn);
    if (status == STATUS_NOT_FOUND) {
        struct error cause = *err;
        return error_set(err, status, "%s; GET /v1/models lists them", cause.message);
    }
    /* A folder of the same name hides an upload. */
    if (status != STATUS_OK || refreshed == STATUS_OK || repository->root)
        return status;
    *err = upload_fault;
    return refreshed;
}

enum status hub_with_repository(struct request *req, const char *name, hub_answer_fn *answer,
                                struct error *err)
{
    struct repository repository;
    enum status status = find(req, name, &repository, err);
    if (status != STATUS_OK)
        return reply_refusal(req, status, "RepoNotFound", err);
    return reply_refusal(req, answer(req, &repository, err), "EntryNotFound", err);
}

enum status hub_with_revision(struct request *req, const char *name, hub_answer_fn *answer,
                              struct error *err)
{
    struct repository repository;
    enum status status = find(req, name, &repository, err);
    if (status != STATUS_OK)
        return reply_refusal(req, status, "RepoNotFound", err);
    status = repository_check_out(
        &repository, request_has_capture(req, "revision") ? hub_capture(req, "revision") : "main",
        err);
    if (status != STATUS_OK)
        return reply_refusal(req, status, "RevisionNotFound", err);
    return reply_refusal(req, answer(req, &repository, err), "EntryNotFound", err);
}

enum status hub_no_entry(struct request *req, const struct repository *repository, const char *kind,
                         bool is_absent, struct error *err)
{
    const char *path = hub_capture(req, "path");
    if (!is_absent)
        return error_set(err, STATUS_NOT_FOUND,
                         "the mirror does not hold the %s \"%.200s\" of commit %s; download it "
                         "into the mirror's cache, or leave it out with allow_patterns",
                         kind, path, repository->commit);
    reply_header(req, "X-Repo-Commit", repository->commit);
    return error_set(err, STATUS_NOT_FOUND, "the repository has no %s \"%.200s\"%s", kind, path,
                     repository->cache ? ""
                                       : "; it holds registered weights, the config and tokenizer "
                                         "files beside them, and what --hub-files matches");
}
