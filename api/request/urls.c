/* Where a name ends in a URL, and the URLs that replies link to. */
#include "api/request/urls.h"

/* The Hub's clients cannot escape an id such as org/tree. A route's own word is followed by a
 * revision, or for two of them by nothing, so any other use of it belongs to the id. */
static bool is_part_of_id(struct view word, struct view rest)
{
    struct view next;
    if (view_is(word, "refs") || view_is(word, "auth-check"))
        return rest.data != NULL;
    return !view_split(&rest, '/', &next) || view_is(next, "resolve") ||
           view_is(next, "revision") || view_is(next, "tree") || view_is(next, "paths-info");
}

/* Names may hold slashes. A word is reserved even while no route uses it, so that URLs last. */
const struct placeholder_rule URL_PLACEHOLDERS[URL_PLACEHOLDER_COUNT] = {
    {"model", .ends_before = "tensors batch stats diff"},
    {"trajectory", .ends_before = "frames file"},
    {"dataset", .ends_before = "frames"},
    {"repo", .ends_before = "resolve revision tree paths-info refs auth-check",
     .takes_word_before = is_part_of_id},
    {"path", .ends_before = ""},
    {"tensor", .may_be_empty = true},
};

static void put_part(struct bytes *url, const char *before, const char *placeholder,
                     struct view name)
{
    static const struct router RULES_ONLY = {.rules = URL_PLACEHOLDERS,
                                             .rule_count = URL_PLACEHOLDER_COUNT};
    bytes_put_text(url, before);
    router_put_capture(&RULES_ONLY, placeholder, name, url);
}

static const char *finish(struct bytes *url, struct arena *arena)
{
    const char *copy = url->failed ? NULL : arena_copy(arena, bytes_view(url));
    bytes_close(url);
    return copy;
}

const char *url_of_model(struct arena *arena, struct view model)
{
    struct bytes url = {0};
    put_part(&url, "/v1/models/", "model", model);
    return finish(&url, arena);
}

const char *url_of_tensor(struct arena *arena, struct view model, struct view tensor)
{
    struct bytes url = {0};
    put_part(&url, "/v1/models/", "model", model);
    put_part(&url, "/tensors/", "tensor", tensor);
    return finish(&url, arena);
}

const char *url_of_trajectory(struct arena *arena, struct view trajectory)
{
    struct bytes url = {0};
    put_part(&url, "/v1/trajectories/", "trajectory", trajectory);
    return finish(&url, arena);
}

const char *url_of_dataset(struct arena *arena, struct view dataset)
{
    struct bytes url = {0};
    put_part(&url, "/v1/datasets/", "dataset", dataset);
    return finish(&url, arena);
}

const char *url_of_cache(struct arena *arena, struct view cache)
{
    struct bytes url = {0};
    put_part(&url, "/v1/caches/", "cache", cache);
    return finish(&url, arena);
}

const char *url_of_hub_file(struct arena *arena, struct view repo, const char *commit,
                            struct view path)
{
    struct bytes url = {0};
    put_part(&url, "/hub/", "repo", repo);
    bytes_printf(&url, "/resolve/%s", commit);
    put_part(&url, "/", "path", path);
    return finish(&url, arena);
}
