#include "api/urls.h"

#include "api/routes.h"

static void put_part(struct bytes *url, const char *before, const char *placeholder,
                     struct view name)
{
    bytes_put_text(url, before);
    router_put_capture(&API_ROUTER, placeholder, name, url);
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

const char *url_of_cache(struct arena *arena, struct view cache)
{
    struct bytes url = {0};
    put_part(&url, "/v1/caches/", "cache", cache);
    return finish(&url, arena);
}
