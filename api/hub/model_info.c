/* Describes a repository as a whole: its commit and card, its refs, and that it may be read. */
#include "api/hub/hub.h"
#include "api/hub/lookup.h"
#include "api/request/query.h"
#include "server/reply.h"
#include "store/hub/model_card.h"

static json_t *describe_sibling(const struct repository_file *file)
{
    char pointer[LFS_POINTER_ROOM];
    uint64_t size = file->file.stamp.size;
    json_t *sibling =
        DOCUMENT_OBJECT({"rfilename", document_text(file->file.relative)},
                        {"size", document_u64(size)}, {"blobId", json_string(file->oid)});
    if (!*file->sha256)
        return sibling;
    return document_set(
        sibling, "lfs",
        DOCUMENT_OBJECT({"sha256", json_string(file->sha256)}, {"size", document_u64(size)},
                        {"pointerSize", document_u64(lfs_pointer_write(file, pointer))}));
}

/* Older clients fail without `private`, `downloads`, `likes` and `tags`. */
static enum status answer_model(struct request *req, struct repository *repository,
                                struct error *err)
{
    struct bytes *out = reply_body(req);
    json_t *head = DOCUMENT_OBJECT(
        {"id", document_text(repository->name)}, {"sha", json_string(repository->commit)},
        {"private", json_false()}, {"downloads", json_integer(0)}, {"likes", json_integer(0)});
    document_begin_list(out, document_join(head, model_card_describe(repository)), "siblings");
    for (size_t i = 0; i < repository->count; i++)
        document_put_item(out, describe_sibling(&repository->files[i]));
    document_end_list(out, json_object());
    reply_header(req, "X-Repo-Commit", repository->commit);
    return reply_send(req, 200, "application/json", err);
}

enum status get_hub_model(struct request *req, struct error *err)
{
    return hub_with_revision(req, hub_capture(req, "repo"), answer_model, err);
}

/* The URL of the refs of "org" is also that of a repository "org/refs", which wins if it exists. */
static enum status answer_unless_named(struct request *req, const char *word, hub_answer_fn *answer,
                                       struct error *err)
{
    struct txn *txn;
    struct repository found;
    const char *name = hub_capture(req, "repo");
    const char *longer = arena_printf(request_arena(req), "%s/%s", name, word);
    if (!longer)
        return error_no_memory(err);
    TRY(api_snapshot(req, &txn, err));
    enum status status =
        repository_find(txn, api_of(req)->folders, longer, request_arena(req), &found, err);
    txn_close(txn);
    return status == STATUS_NOT_FOUND ? hub_with_repository(req, name, answer, err)
                                      : hub_with_revision(req, longer, answer_model, err);
}

/* A cache does not tell a tag from a branch, so each counts as a branch. */
static json_t *describe_refs(const struct repository_ref *refs, size_t count, const char *prefix)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        char full[PATH_MAX];
        bool is_full = view_starts_with(view_of(refs[i].name), view_of("refs/"));
        snprintf(full, sizeof full, "%s%s", is_full ? "" : "refs/heads/", refs[i].name);
        if (view_starts_with(view_of(full), view_of(prefix)))
            list = document_append(list,
                                   DOCUMENT_OBJECT({"name", document_text(full + strlen(prefix))},
                                                   {"ref", document_text(full)},
                                                   {"targetCommit", json_string(refs[i].commit)}));
    }
    return list;
}

static enum status answer_refs(struct request *req, struct repository *repository,
                               struct error *err)
{
    struct repository_ref *refs;
    size_t count;
    bool has_pull_requests = false;
    TRY(query_bool(req, "include_prs", &has_pull_requests, err));
    TRY(repository_list_refs(repository, &refs, &count, err));
    json_t *all = DOCUMENT_OBJECT({"branches", describe_refs(refs, count, "refs/heads/")},
                                  {"tags", describe_refs(refs, count, "refs/tags/")},
                                  {"converts", describe_refs(refs, count, "refs/convert/")});
    if (has_pull_requests)
        all = document_set(all, "pullRequests", describe_refs(refs, count, "refs/pr/"));
    return api_reply(req, 200, all, err);
}

enum status get_hub_refs(struct request *req, struct error *err)
{
    return answer_unless_named(req, "refs", answer_refs, err);
}

/* The server has checked the token, and a reader may read every repository. */
static enum status answer_access(struct request *req, struct repository *repository,
                                 struct error *err)
{
    (void)repository;
    return api_reply(req, 200, json_object(), err);
}

enum status check_hub_access(struct request *req, struct error *err)
{
    return answer_unless_named(req, "auth-check", answer_access, err);
}
