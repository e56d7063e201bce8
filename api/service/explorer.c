/* Serves the explorer's files, which are built into the program. */
#include "api/service/explorer.h"

#include "api/service/embed.h"
#include "base/hash.h"
#include "server/reply.h"

/* The build writes a line `EXPLORER_FILE(symbol, "name", "path")` for each file. */
#define EXPLORER_FILE(symbol, name, path) EMBED_TEXT(symbol, path);
#include "explorer_files.inc"
#undef EXPLORER_FILE

static const struct asset {
    const char *name;
    const char *text;
} ASSETS[] = {
#define EXPLORER_FILE(symbol, name, path) {name, symbol},
#include "explorer_files.inc"
#undef EXPLORER_FILE
};

static const struct media_type {
    const char *suffix;
    const char *name;
} MEDIA_TYPES[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

/* With no trusted types, the browser refuses every way of turning a string into markup. */
static const char POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *media_type_of(struct view name)
{
    for (size_t i = 0; i < COUNT_OF(MEDIA_TYPES); i++)
        if (view_ends_with_any_case(name, MEDIA_TYPES[i].suffix))
            return MEDIA_TYPES[i].name;
    return "application/octet-stream";
}

static enum status read_text(void *text, uint64_t offset, char *out, size_t *size,
                             struct error *err)
{
    (void)err;
    memcpy(out, (const char *)text + offset, *size);
    return STATUS_OK;
}

static enum status send_asset(struct request *req, struct view name, struct error *err)
{
    const struct asset *asset = ASSETS;
    while (!view_is(name, asset->name))
        if (++asset == ASSETS + COUNT_OF(ASSETS))
            return error_set(err, STATUS_NOT_FOUND,
                             "the explorer has no file \"%.*s\"; open / in a browser",
                             VIEW_ARGS(name));
    char *etag = arena_alloc(request_arena(req), HASH_HEX_SIZE);
    if (!etag)
        return error_no_memory(err);
    struct view text = view_of(asset->text);
    hash_to_hex(hash_of(text), etag);
    reply_header(req, "Content-Security-Policy", POLICY);
    reply_header(req, "X-Content-Type-Options", "nosniff");
    /* The names outlast a release, so a browser must ask whether its copy is still good. */
    reply_header(req, "Cache-Control", "no-cache");
    struct stream stream = {media_type_of(name), text.size, etag, read_text, (void *)text.data};
    return reply_stream(req, &stream, err);
}

enum status get_explorer_page(struct request *req, struct error *err)
{
    return send_asset(req, view_of("index.html"), err);
}

enum status get_explorer_file(struct request *req, struct error *err)
{
    return send_asset(req, request_capture(req, "path"), err);
}
