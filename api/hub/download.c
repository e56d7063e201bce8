/* Sends one file of a repository. */
#include "api/hub/hub.h"
#include "api/hub/lookup.h"
#include "api/request/urls.h"
#include "server/reply.h"

/* What a reply needs for as long as it is being sent. */
struct hub_download {
    struct file_cache *cache;
    struct model_file file;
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

static enum status answer_file(struct request *req, struct repository *repository,
                               struct error *err)
{
    const char *path = hub_capture(req, "path");
    const struct repository_file *found = repository_file(repository, path);
    if (!found || found->origin == ORIGIN_TREE)
        return hub_no_entry(req, repository, "file",
                            !found && repository_knows_absent(repository, path), err);
    TRY(repository_check_file(repository, found, err));
    TRY(model_file_check(&found->file, err));
    reply_header(req, "X-Repo-Commit", repository->commit);
    if (should_pin(req, repository))
        return redirect_to_commit(req, repository, err);
    struct hub_download *download = arena_alloc(request_arena(req), sizeof *download);
    if (!download)
        return error_no_memory(err);
    *download = (struct hub_download){api_of(req)->files, found->file};
    struct stream stream = {"application/octet-stream", found->file.stamp.size,
                            repository_file_etag(found), read_window, download};
    enum status status = reply_stream(req, &stream, err);
    if (status == STATUS_OK && reply_has_more(req))
        status = file_cache_hold(download->cache, &download->file, NULL, request_arena(req), err);
    if (status != STATUS_OK)
        reply_reset(req);
    return status;
}

enum status get_hub_file(struct request *req, struct error *err)
{
    return hub_with_revision(req, hub_capture(req, "repo"), answer_file, err);
}
