/* The routes of sample caches: their settings, their list, and their samples. */
#include "api/caches/caches.h"

#include "api/request/body.h"
#include "api/request/context.h"
#include "api/request/page.h"
#include "api/request/query.h"
#include "api/request/urls.h"
#include "server/reply.h"

enum { MAX_NAME_BYTES = 500, MAX_CONFIG_BYTES = 64 * 1024 };

static const uint64_t DEFAULT_MAX_BYTES = (uint64_t)10 << 30;

static enum status read_name(const struct request *req, const char **name, struct error *err)
{
    struct view text = request_capture(req, "cache");
    *name = text.data;
    if (text.size > MAX_NAME_BYTES || strlen(text.data) != text.size)
        return error_set(err, STATUS_BAD_REQUEST, "a cache's name has at most %d bytes, and no NUL",
                         MAX_NAME_BYTES);
    return STATUS_OK;
}

static json_t *describe_cache(struct request *req, const struct cache_description *cache)
{
    const char *url = url_of_cache(request_arena(req), view_of(cache->settings.name));
    return DOCUMENT_OBJECT({"name", document_text(cache->settings.name)},
                           {"config", document_text(cache->settings.config)},
                           {"samples", document_u64(cache->counts.samples)},
                           {"bytes", document_u64(cache->counts.bytes)},
                           {"max_bytes", document_u64(cache->settings.max_bytes)},
                           {"expected_samples", document_u64(cache->settings.expected_samples)},
                           {"hits", document_u64(cache->counts.hits)},
                           {"misses", document_u64(cache->counts.misses)},
                           {"error", document_text(cache->error)}, {"url", json_string(url)});
}

static void write_body(void *req, const struct cache_description *cache)
{
    document_put(reply_body(req), describe_cache(req, cache));
}

struct cache_listing {
    struct page page;
    uint64_t total, written;
    struct view next;
    char next_name[MAX_NAME_BYTES + 1];
};

static void write_item(void *state, const struct cache_description *cache)
{
    struct cache_listing *listing = state;
    struct view name = view_of(cache->settings.name);
    if (!query_matches(listing->page.req, name))
        return;
    listing->total++;
    if (listing->next.data || view_compare(name, listing->page.cursor) < 0)
        return;
    if (listing->written++ < listing->page.limit) {
        page_add(&listing->page, describe_cache(listing->page.req, cache));
    } else {
        snprintf(listing->next_name, sizeof listing->next_name, "%s", name.data);
        listing->next = view_of(listing->next_name);
    }
}

enum status list_caches(struct request *req, struct error *err)
{
    struct cache_listing listing = {0};
    TRY(page_begin(req, &listing.page, err));
    TRY(caches_describe(api_of(req)->caches, NULL, write_item, &listing, err));
    return page_send(&listing.page, listing.total, listing.next, err);
}

enum status get_cache(struct request *req, struct error *err)
{
    const char *name;
    TRY(read_name(req, &name, err));
    TRY(caches_describe(api_of(req)->caches, name, write_body, req, err));
    return reply_send(req, 200, "application/json", err);
}

static enum status read_settings(struct request *req, struct cache_settings *settings,
                                 struct error *err)
{
    enum { CONFIG, MAX_BYTES, EXPECTED, KEY_COUNT };
    static const char *const KEYS[] = {"config", "max_bytes", "expected_samples"};
    static const char EXAMPLE[] = "{\"config\": \"crop=224 v2\", \"expected_samples\": 50000}";
    json_t *values[KEY_COUNT];
    *settings = (struct cache_settings){.max_bytes = DEFAULT_MAX_BYTES};
    TRY(read_name(req, &settings->name, err));
    TRY(body_read(req, EXAMPLE, KEYS, KEY_COUNT, values, err));
    TRY(body_string(values[CONFIG], KEYS[CONFIG], &settings->config, err));
    if (!settings->config)
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"config\" must say how the samples are made, as in %s", EXAMPLE);
    if (strlen(settings->config) > MAX_CONFIG_BYTES)
        return error_set(err, STATUS_TOO_LARGE, "a config has at most %d bytes; send its hash",
                         MAX_CONFIG_BYTES);
    TRY(body_u64(values[MAX_BYTES], KEYS[MAX_BYTES], &settings->max_bytes, err));
    return body_u64(values[EXPECTED], KEYS[EXPECTED], &settings->expected_samples, err);
}

enum status put_cache(struct request *req, struct error *err)
{
    struct caches *caches = api_of(req)->caches;
    struct cache_settings settings;
    struct cache *cache;
    bool created;
    enum status status;
    TRY(read_settings(req, &settings, err));
    /* Another request may delete it between the two steps. */
    do {
        TRY(caches_create(caches, &settings, &created, err));
        status = caches_lease(caches, settings.name, &cache, err);
    } while (status == STATUS_NOT_FOUND);
    TRY(status);
    status = created ? STATUS_OK : cache_configure(cache, &settings, err);
    cache_describe(cache, write_body, req);
    caches_release(caches, cache);
    TRY(status);
    return reply_send(req, created ? 201 : 200, "application/json", err);
}

enum status delete_cache(struct request *req, struct error *err)
{
    const char *name;
    TRY(read_name(req, &name, err));
    TRY(caches_delete(api_of(req)->caches, name, err));
    return reply_send(req, 204, NULL, err);
}

/* The lease must end before the reply is sent, which a client can make slow. */
static enum status lease_named(struct request *req, struct cache **cache, struct error *err)
{
    const char *name;
    TRY(read_name(req, &name, err));
    return caches_lease(api_of(req)->caches, name, cache, err);
}

static enum status release(struct request *req, struct cache *cache, enum status status)
{
    caches_release(api_of(req)->caches, cache);
    return status;
}

enum status flush_cache(struct request *req, struct error *err)
{
    struct cache *cache;
    TRY(lease_named(req, &cache, err));
    TRY(release(req, cache, cache_flush(cache, err)));
    return reply_send(req, 204, NULL, err);
}

static enum status read_key(const struct request *req, uint64_t *key, struct error *err)
{
    struct view text = request_capture(req, "key");
    if (!view_to_u64(text, key))
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%.*s\" is not a key; write a whole number from 0 to 2^64 - 1, and any "
                         "\"/\" in the cache's name as %%2F",
                         VIEW_ARGS(text));
    return STATUS_OK;
}

enum status get_sample(struct request *req, struct error *err)
{
    const char *config = request_parameter(req, "config");
    struct cache *cache;
    uint64_t key;
    TRY(read_key(req, &key, err));
    TRY(lease_named(req, &cache, err));
    TRY(release(req, cache, cache_get(cache, config, key, reply_body(req), err)));
    return reply_send(req, 200, "application/octet-stream", err);
}

enum status put_sample(struct request *req, struct error *err)
{
    static const char *const REASONS[] = {
        [CACHE_STORED] = NULL,
        [CACHE_NOT_ADMITTED] = "not_admitted",
        [CACHE_FULL] = "full",
        [CACHE_IO_ERROR] = "io_error",
    };
    const char *config = request_parameter(req, "config");
    enum cache_outcome outcome = CACHE_IO_ERROR;
    struct cache *cache;
    uint64_t key;
    TRY(read_key(req, &key, err));
    TRY(request_reserve(req, request_body(req).size, err)); /* for its compressed copy */
    TRY(lease_named(req, &cache, err));
    TRY(release(req, cache, cache_put(cache, config, key, request_body(req), &outcome, err)));
    return api_reply_small(
        req,
        json_pack("{s:b, s:s*}", "stored", outcome == CACHE_STORED, "reason", REASONS[outcome]),
        err);
}
