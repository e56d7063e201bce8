/* Lists a repository's files and folders: those of one folder, or those that are asked for. */
#include "api/hub/hub.h"
#include "api/hub/lookup.h"
#include "server/escape.h"
#include "server/reply.h"

enum { MAX_PATHS = 1000 };

/* The Python client keeps the tree of a commit for ever, unless a file in it has this xetHash. */
static const char PARTIAL_MARK[] =
    "****************************************************************";

struct listing {
    struct bytes *out;
    bool is_recursive;
    bool needs_mark; /* the next file is to carry PARTIAL_MARK */
};

static void write_file(struct listing *listing, const struct repository_file *file)
{
    char pointer[LFS_POINTER_ROOM];
    uint64_t size = file->file.stamp.size;
    json_t *entry =
        DOCUMENT_OBJECT({"type", json_string("file")}, {"path", document_text(file->file.relative)},
                        {"size", document_u64(size)}, {"oid", json_string(file->oid)});
    if (*file->sha256)
        entry = document_set(
            entry, "lfs",
            DOCUMENT_OBJECT({"oid", json_string(file->sha256)}, {"size", document_u64(size)},
                            {"pointerSize", document_u64(lfs_pointer_write(file, pointer))}));
    if (listing->needs_mark)
        entry = document_set(entry, "xetHash", json_string(PARTIAL_MARK));
    listing->needs_mark = false;
    document_put_item(listing->out, entry);
}

/* The files below one folder, which in byte order come together. */
struct folder {
    struct view path;
    const struct repository_file *first, *end;
};

/* A cache keeps no ids of folders, so each is made up. */
static void write_folder(struct listing *listing, struct folder folder)
{
    char id[HUB_ID_SIZE];
    struct hash hash = hash_of(folder.path);
    for (const struct repository_file *file = folder.first; file < folder.end; file++)
        hash = hash_join(hash, hash_of(view_of(file->oid)));
    hub_id_make_up(hash, id);
    document_put_item(listing->out,
                      DOCUMENT_OBJECT({"type", json_string("directory")},
                                      {"path", document_string(folder.path)},
                                      {"size", json_integer(0)}, {"oid", json_string(id)}));
}

static bool lies_below(const struct repository_file *file, struct view folder)
{
    return !folder.size || (view_starts_with(view_of(file->file.relative), folder) &&
                            file->file.relative[folder.size] == '/');
}

/* Among the files from `file` to `end`. It is empty if there is no such folder. */
static struct folder find_folder(struct view path, const struct repository_file *file,
                                 const struct repository_file *end)
{
    if (path.size > 1 && path.data[path.size - 1] == '/')
        path.size--;
    while (file < end && !lies_below(file, path))
        file++;
    struct folder folder = {path, file, file};
    while (folder.end < end && lies_below(folder.end, path))
        folder.end++;
    return folder;
}

static void write_contents(struct listing *listing, struct folder folder)
{
    for (const struct repository_file *file = folder.first; file < folder.end;) {
        const char *path = file->file.relative, *slash = strchr(path + folder.path.size + 1, '/');
        if (!slash) {
            write_file(listing, file++);
            continue;
        }
        struct folder inner =
            find_folder((struct view){path, (size_t)(slash - path)}, file, folder.end);
        write_folder(listing, inner);
        if (listing->is_recursive)
            write_contents(listing, inner);
        file = inner.end;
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

static enum status send_listing(struct request *req, const struct repository *repository,
                                struct listing *listing, struct error *err)
{
    bytes_put_char(listing->out, ']');
    reply_header(req, "X-Repo-Commit", repository->commit);
    return reply_send(req, 200, "application/json", err);
}

static enum status answer_tree(struct request *req, struct repository *repository,
                               struct error *err)
{
    struct listing listing = {reply_body(req), .needs_mark = repository->is_partial};
    const char *path = request_has_capture(req, "path") ? hub_capture(req, "path") : "";
    TRY(read_recursive(req, &listing.is_recursive, err));
    struct folder folder =
        find_folder(view_of(path), repository->files, repository->files + repository->count);
    if (folder.first == folder.end)
        return hub_no_entry(req, repository, "folder", !repository->is_partial, err);
    bytes_put_char(listing.out, '[');
    write_contents(&listing, folder);
    return send_listing(req, repository, &listing, err);
}

enum status get_hub_tree(struct request *req, struct error *err)
{
    return hub_with_revision(req, hub_capture(req, "repo"), answer_tree, err);
}

/* A path that names nothing is left out, as the Hub leaves it out. */
static void write_path(struct listing *listing, const struct repository *repository,
                       struct view path)
{
    if (!path.size || strlen(path.data) != path.size)
        return;
    const struct repository_file *file = repository_file(repository, path.data);
    if (file) {
        write_file(listing, file);
        return;
    }
    struct folder folder =
        find_folder(path, repository->files, repository->files + repository->count);
    if (folder.first < folder.end)
        write_folder(listing, folder);
}

static enum status answer_paths(struct request *req, struct repository *repository,
                                struct error *err)
{
    struct listing listing = {reply_body(req)};
    size_t count = 0;
    bytes_put_char(listing.out, '[');
    for (struct view form = request_body(req), value, name; view_split(&form, '&', &value);) {
        view_split(&value, '=', &name);
        if (!name.size || view_is(name, "expand"))
            continue;
        if (!view_is(name, "paths"))
            return error_set(err, STATUS_BAD_REQUEST,
                             "the body must be a form such as paths=a.json&paths=b.json, but has "
                             "\"%.*s\"",
                             VIEW_ARGS(name));
        if (++count > MAX_PATHS)
            return error_set(err, STATUS_TOO_LARGE, "ask for at most %d paths at once", MAX_PATHS);
        TRY(escape_decode(&value, URL_QUERY, request_arena(req), err));
        write_path(&listing, repository, value);
    }
    return send_listing(req, repository, &listing, err);
}

enum status post_hub_paths(struct request *req, struct error *err)
{
    return hub_with_revision(req, hub_capture(req, "repo"), answer_paths, err);
}
