/* If-Match. A request that has it succeeds only if one of its tags is found to be current, so a
 * route that knows no tags refuses it and never ignores it. */
#include "server/compress/compressor.h"
#include "server/request_state.h"

static enum status refuse(struct request *req, const char *tag, struct error *err)
{
    req->refusal = HTTP_PRECONDITION_FAILED;
    if (!tag)
        return error_set(err, STATUS_CONFLICT,
                         "If-Match cannot hold, since there is nothing here that has a tag");
    return error_set(err, STATUS_CONFLICT,
                     "the current tag is \"%s\", which If-Match does not list; read it again", tag);
}

static bool wants_any_tag(const struct request *req)
{
    return !strcmp(req->head.conditions.if_match, "*");
}

static bool lists_coded_tag(struct request *req, const char *tag, enum content_coding encoding)
{
    const char *coded = content_coding_tag(encoding, tag, &req->arena);
    return coded && range_lists_tag(req->head.conditions.if_match, coded, TAGS_STRONG);
}

void request_offer_tag(struct request *req, const char *tag)
{
    const char *wanted = req->head.conditions.if_match;
    req->tag_matched |= wanted && range_lists_tag(wanted, tag, TAGS_STRONG);
}

enum status request_check_tag(struct request *req, const char *tag, struct error *err)
{
    const char *wanted = req->head.conditions.if_match;
    if (!wanted)
        return STATUS_OK;
    req->tag_matched = tag && range_lists_tag(wanted, tag, TAGS_STRONG);
    if (tag && route_writes(req->match.route)) /* its client may have read a compressed reply */
        req->tag_matched |= lists_coded_tag(req, tag, CONTENT_CODING_ZSTD) ||
                            lists_coded_tag(req, tag, CONTENT_CODING_GZIP);
    return req->tag_matched ? STATUS_OK : refuse(req, tag, err);
}

/* "*" asks only that the target exist. Any method but PUT finds that out by itself, with a 404. */
enum status request_check_tag_early(struct request *req, struct error *err)
{
    const struct route *route = req->match.route;
    if (!req->head.conditions.if_match || !route_writes(route) || route->checks_tag)
        return STATUS_OK;
    if (wants_any_tag(req) && strcmp(route->method, "PUT") != 0)
        return STATUS_OK;
    return refuse(req, NULL, err);
}

enum status request_check_tag_late(struct request *req, struct error *err)
{
    if (!req->head.conditions.if_match || route_writes(req->match.route) || req->tag_matched ||
        wants_any_tag(req) || req->reply.code >= HTTP_BAD_REQUEST)
        return STATUS_OK;
    req->refusal = HTTP_PRECONDITION_FAILED;
    return error_set(err, STATUS_CONFLICT, "If-Match lists no tag that is current here");
}
