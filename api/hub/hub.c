/* Answers the Hugging Face Hub's clients: a repository's description, its tree and its files. */
#include "api/hub/hub.h"

#include "api/request/context.h"
#include "api/request/urls.h"
#include "server/reply.h"
#include "store/hub/repository.h"

/* Hub clients tell one 404 from another by this header. */
static enum status reply_missing(struct request *req, const char *code, struct error *err)
{
    reply_header(req, "X-Error-Code", code);
    return reply_problem(req, 404, err->message, err);
}

/* A capture as a C string. One that holds a NUL names nothing, and neither does "/". */
static const char *capture_text(const struct request *req, const char *placeholder)
{
    struct view text = request_capture(req, placeholder);
    return strlen(text.data) == text.size ? text.data : "/";
}

typedef enum status answer_fn(struct request *req, const struct repository *repository,
                              struct error *err);

/* Finds the repository and the revision. STATUS_NOT_FOUND from `answer` is a missing entry. */
static enum status answer_with(answer_fn *answer, struct request *req, struct error *err)
{
    struct repository repository;
    struct txn *txn;
    const char *revision =
        request_has_capture(req, "revision") ? capture_text(req, "revision") : "main";
    struct error upload_fault;
    enum status refreshed = api_refresh_upload(req, request_capture(req, "repo"), &upload_fault);
    TRY(api_snapshot(req, &txn, err));
    enum status status = repository_find(txn, api_of(req)->folders, capture_text(req, "repo"),
                                         request_arena(req), &repository, err);
    txn_close(txn);
    if (status == STATUS_NOT_FOUND) {
        struct error cause = *err;
        error_format(err, status, 0, "%s; GET /v1/models lists them", cause.message);
        return reply_missing(req, "RepoNotFound", err);
    }
    TRY(status);
    /* A folder of the same name hides an upload. */
    if (refreshed != STATUS_OK && !repository.root) {
        *err = upload_fault;
        return refreshed;
    }
    if (!repository_choose_revision(&repository, revision)) {
        error_format(err, STATUS_NOT_FOUND, 0,
                     "the repository is at %s, and does not keep \"%.100s\"; ask for main",
                     repository.commit, revision);
        return reply_missing(req, "RevisionNotFound", err);
    }
    reply_header(req, "X-Repo-Commit", repository.commit);
    status = answer(req, &repository, err);
    return status == STATUS_NOT_FOUND ? reply_missing(req, "EntryNotFound", err) : status;
}

static enum status no_entry(const struct request *req, const char *kind, struct error *err)
{
    return error_set(err, STATUS_NOT_FOUND,
                     "the repository has no %s \"%.200s\"; it holds registered weights, and the "
                     "config and tokenizer files beside them",
                     kind, capture_text(req, "path"));
}

/* What a reply needs for as long as it is being sent. */
struct hub_download {
    struct file_cache *cache;
    struct model_file file;
    char etag[HUB_ID_SIZE];
};

static enum status read_window(void *state, uint64_t offset, char *out, size_t *size,
                               struct error *err)
{
    struct hub_download *download = state;
    struct file_lease lease;
    TRY(file_lease_begin(download->cache, &download->file, NULL, &lease, err));
    return file_lease_end(download->cache, &download->file, &lease,
                          file_read(lease.fd, offset, out, *size, err), err);
}

/* Weights were checked when they were registered. Any other file must prove where it lies. */
static enum status check_companion(const struct data_folders *folders,
                                   const struct model_file *file, struct error *err)
{
    struct stamp stamp;
    int fd;
    if (confinement_open(folders, file->path, &fd, &stamp, err) != STATUS_OK)
        return error_context(err, "\"%s\"", file->relative);
    file_close(&fd);
    if (!stamp_equals(stamp, file->stamp))
        return error_set(err, STATUS_CONFLICT, "\"%s\" is being changed; try again",
                         file->relative);
    stamp_settle(stamp);
    return STATUS_OK;
}

/* The stock client resumes a download without If-Range, from wherever its HEAD ended up. Sending it
 * to the commit keeps it from joining the halves of two files. */
static bool should_pin(const struct request *req, const struct repository *repository)
{
    const char *agent = request_header(req, "User-Agent");
    return request_is_head(req) && agent && strstr(agent, "hf_hub/") &&
           !view_is(request_capture(req, "revision"), repository->commit);
}

static enum status redirect_to_commit(struct request *req, const struct repository *repository,
                                      struct error *err)
{
    const char *url = url_of_hub_file(request_arena(req), request_capture(req, "repo"),
                                      repository->commit, request_capture(req, "path"));
    if (!url)
        return error_no_memory(err);
    reply_header(req, "Location", url);
    return reply_send(req, 307, NULL, err);
}

static enum status answer_file(struct request *req, const struct repository *repository,
                               struct error *err)
{
    const struct repository_file *found = repository_file(repository, request_capture(req, "path"));
    if (!found)
        return no_entry(req, "file", err);
    if (should_pin(req, repository))
        return redirect_to_commit(req, repository, err);
    if (found->waits_for)
        return error_set(err, STATUS_CONFLICT, "%s", found->waits_for);
    if (!found->is_weights)
        TRY(check_companion(api_of(req)->folders, &found->file, err));
    TRY(model_file_check(&found->file, err));
    struct hub_download *download = arena_alloc(request_arena(req), sizeof *download);
    if (!download)
        return error_no_memory(err);
    *download = (struct hub_download){api_of(req)->files, found->file};
    repository_id(found, 1, download->etag);
    struct stream stream = {"application/octet-stream", found->file.stamp.size, download->etag,
                            read_window, download};
    TRY(reply_stream(req, &stream, err));
    if (!reply_has_more(req))
        return STATUS_OK;
    return file_cache_hold(download->cache, &download->file, NULL, request_arena(req), err);
}

enum status get_hub_file(struct request *req, struct error *err)
{
    return answer_with(answer_file, req, err);
}

static enum status answer_model(struct request *req, const struct repository *repository,
                                struct error *err)
{
    struct bytes *out = reply_body(req);
    json_t *head = json_pack("{s:o, s:o}", "id", document_string(request_capture(req, "repo")),
                             "sha", document_text(repository->commit));
    document_begin_list(out, head, "siblings");
    for (size_t i = 0; i < repository->count; i++) {
        const struct model_file *file = &repository->files[i].file;
        document_put_item(out, json_pack("{s:o, s:o}", "rfilename", document_text(file->relative),
                                         "size", document_u64(file->stamp.size)));
    }
    document_end_list(out, json_object());
    return reply_send(req, 200, "application/json", err);
}

enum status get_hub_model(struct request *req, struct error *err)
{
    return answer_with(answer_model, req, err);
}

/* One file, or the folder `path` that holds these `count` files. */
static json_t *describe_entry(struct view path, const struct repository_file *files, size_t count)
{
    char id[HUB_ID_SIZE];
    bool is_file = view_is(path, files->file.relative);
    repository_id(files, count, id);
    return DOCUMENT_OBJECT(
        {"type", json_string(is_file ? "file" : "directory")}, {"path", document_string(path)},
        {"size", document_u64(is_file ? files->file.stamp.size : 0)}, {"oid", json_string(id)});
}

static bool lies_below(const struct repository_file *file, struct view folder)
{
    return !folder.size || (view_starts_with(view_of(file->file.relative), folder) &&
                            file->file.relative[folder.size] == '/');
}

/* In byte order, the files of one folder come together. Returns where they end. */
static const struct repository_file *end_of_folder(const struct repository_file *file,
                                                   const struct repository_file *end,
                                                   struct view folder)
{
    while (file < end && lies_below(file, folder))
        file++;
    return file;
}

/* The files from `file` to `end` are those below `folder`. */
static void write_folder(struct bytes *out, struct view folder, const struct repository_file *file,
                         const struct repository_file *end, bool recursive)
{
    while (file < end) {
        const char *path = file->file.relative, *stop = strchrnul(path + folder.size + 1, '/');
        struct view entry = {path, (size_t)(stop - path)};
        const struct repository_file *next = *stop ? end_of_folder(file, end, entry) : file + 1;
        document_put_item(out, describe_entry(entry, file, (size_t)(next - file)));
        if (*stop && recursive)
            write_folder(out, entry, file, next, true);
        file = next;
    }
}

/* Python clients have written it as True, true and 1. */
static enum status read_recursive(const struct request *req, bool *recursive, struct error *err)
{
    static const char *const WORDS[] = {"false", "true", "0", "1", ""};
    const char *text = request_parameter(req, "recursive");
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (view_is_any_case(view_of(text ? text : ""), WORDS[i])) {
            *recursive = i % 2;
            return STATUS_OK;
        }
    return error_set(err, STATUS_BAD_REQUEST, "recursive must be true or false");
}

static enum status answer_tree(struct request *req, const struct repository *repository,
                               struct error *err)
{
    bool recursive = false;
    struct view folder = view_of(request_has_capture(req, "path") ? capture_text(req, "path") : "");
    const struct repository_file *first = repository->files, *end = first + repository->count;
    TRY(read_recursive(req, &recursive, err));
    if (folder.size > 1 && folder.data[folder.size - 1] == '/')
        folder.size--;
    while (first < end && !lies_below(first, folder))
        first++;
    if (first == end)
        return no_entry(req, "folder", err);
    struct bytes *out = reply_body(req);
    bytes_put_char(out, '[');
    write_folder(out, folder, first, end_of_folder(first, end, folder), recursive);
    bytes_put_char(out, ']');
    return reply_send(req, 200, "application/json", err);
}

enum status get_hub_tree(struct request *req, struct error *err)
{
    return answer_with(answer_tree, req, err);
}
