/* Steps that handlers share: a snapshot, the check of `version=`, and sending a document. */
#include "api/request/context.h"

#include "server/reply.h"
#include "store/records/uploaded_model.h"

static void close_snapshot(void *txn)
{
    txn_close(txn);
}

enum status api_snapshot(struct request *req, struct txn **txn, struct error *err)
{
    *txn = arena_array(request_arena(req), 1, sizeof **txn);
    if (!*txn)
        return error_no_memory(err);
    TRY(request_on_return(req, close_snapshot, *txn, err));
    return txn_read(api_of(req)->store->catalog, *txn, err);
}

enum status api_refresh_upload(struct request *req, struct view model, struct error *err)
{
    return uploaded_model_refresh(api_of(req)->store, model, !request_is_in_loop(req), err);
}

static enum status check_client(void *req, struct error *err)
{
    return request_check_client(req, err);
}

struct cancel_check api_cancel_check(struct request *req)
{
    return (struct cancel_check){check_client, req};
}

enum status api_match_version(const char *wanted, struct hash version, struct error *err)
{
    char current[HASH_HEX_SIZE];
    if (!wanted)
        return STATUS_OK;
    hash_to_hex(version, current);
    if (strcmp(wanted, current))
        return error_set(err, STATUS_CONFLICT,
                         "the version is now %s, not \"%.100s\"; start again from the current one",
                         current, wanted);
    return STATUS_OK;
}

enum status api_check_version(struct request *req, struct hash version, struct error *err)
{
    char current[HASH_HEX_SIZE];
    TRY(api_match_version(request_parameter(req, "version"), version, err));
    hash_to_hex(version, current);
    reply_header(req, "Slabd-Version", current);
    request_offer_tag(req, current);
    return STATUS_OK;
}

enum status api_check_if_match(void *req, const struct hash *version, struct error *err)
{
    char current[HASH_HEX_SIZE];
    if (version)
        hash_to_hex(*version, current);
    return request_check_tag(req, version ? current : NULL, err);
}

enum status api_reply(struct request *req, unsigned code, json_t *document, struct error *err)
{
    document_put(reply_body(req), document);
    return reply_send(req, code, "application/json", err);
}

enum status api_reply_small(struct request *req, json_t *document, struct error *err)
{
    struct bytes text = {0};
    document_put(&text, document);
    struct view copy = {text.failed ? NULL : arena_copy(request_arena(req), bytes_view(&text)),
                        text.size};
    bytes_close(&text);
    return copy.data ? reply_constant(req, "application/json", copy, err) : error_no_memory(err);
}
