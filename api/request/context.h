/* What handlers work on. */
#pragma once

#include "base/document.h"
#include "server/request.h"
#include "store/cache/caches.h"
#include "store/frames/select/pager.h"
#include "store/jobs/queue.h"
#include "store/tensors/registry/file_cache.h"

/* Borrowed, and shared by all requests. */
struct api {
    const struct store *store;
    const struct data_folders *folders;
    struct queue *queue;
    struct file_cache *files;
    struct caches *caches;
    enum kernels kernels;
    struct pager pager;
};

static inline const struct api *api_of(const struct request *req)
{
    return request_context(req);
}

/* A snapshot of the catalog that ends when the handler returns, or sooner by txn_close(). Only a
 * handler may call this: neither a body's sink nor a stream's read. */
enum status api_snapshot(struct request *req, struct txn **txn, struct error *err);

/* Call it before the snapshot in which a model's files are read; see uploaded_model_refresh(). */
enum status api_refresh_upload(struct request *req, struct view model, struct error *err);

/* For long work: it fails once the client has hung up. */
struct cancel_check api_cancel_check(struct request *req);

/* STATUS_CONFLICT unless `wanted` is NULL, or is this version in hex. */
enum status api_match_version(const char *wanted, struct hash version, struct error *err);

/* Sends Slabd-Version, and fails with STATUS_CONFLICT if `version=` asks for another one. */
enum status api_check_version(struct request *req, struct hash version, struct error *err);

/* Sends a document, and takes over the reference. */
enum status api_reply(struct request *req, unsigned code, json_t *document, struct error *err);

/* The same for a 200 of a few bytes, which must go out even when the pool is full. */
enum status api_reply_small(struct request *req, json_t *document, struct error *err);

/* Before a model, a trajectory or a dataset is changed. Its tag is its version, which is NULL if it
 * has none. */
enum status api_check_if_match(void *req, const struct hash *version, struct error *err);
