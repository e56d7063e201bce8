/* The OpenAPI description and the probes. */
#include "api/service/service.h"

#include "api/request/context.h"
#include "api/service/embed.h"
#include "api/service/yaml_json.h"
#include "server/reply.h"

#include <pthread.h>

EMBED_TEXT(OPENAPI_TEXT, OPENAPI_PATH);

enum status get_openapi(struct request *req, struct error *err)
{
    return reply_constant(req, "application/yaml", view_of(OPENAPI_TEXT), err);
}

/* The first request makes it, and it is kept until the process ends. */
static enum status openapi_as_json(struct view *text, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct bytes json;
    pthread_mutex_lock(&lock);
    enum status status = json.size ? STATUS_OK : yaml_put_json(&json, view_of(OPENAPI_TEXT), err);
    if (status != STATUS_OK)
        bytes_close(&json);
    *text = bytes_view(&json);
    pthread_mutex_unlock(&lock);
    return status;
}

enum status get_openapi_json(struct request *req, struct error *err)
{
    struct view text;
    TRY(openapi_as_json(&text, err));
    return reply_constant(req, "application/json", text, err);
}

enum status get_health(struct request *req, struct error *err)
{
    return reply_constant(req, "application/json", view_of("{\"status\":\"ok\"}\n"), err);
}

enum status get_readiness(struct request *req, struct error *err)
{
    TRY(queue_check_ready(api_of(req)->queue, err));
    return reply_constant(req, "application/json", view_of("{\"status\":\"ready\"}\n"), err);
}
