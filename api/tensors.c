#include "api/tensors.h"

#include "api/context.h"
#include "api/models.h"
#include "api/query.h"
#include "base/number.h"
#include "server/reply.h"
#include "store/tensors/bundle.h"

enum format { FORMAT_RAW, FORMAT_SAFETENSORS };

static const struct reply_format FORMATS[] = {
    [FORMAT_RAW] = {"raw", "application/octet-stream"},
    [FORMAT_SAFETENSORS] = {"safetensors", "application/x-safetensors"},
};

/* What a reply needs for as long as it is being sent. */
struct download {
    struct model model;
    struct tensor tensor;
    struct model_file file;
    struct read_plan plan;
    struct bundle bundle;
    char etag[HASH_HEX_SIZE];
};

/* Ends its snapshot, which a slow client would otherwise keep open. */
static enum status find_tensor(struct request *req, struct download *download, struct error *err)
{
    struct arena *arena = request_arena(req);
    struct txn *txn;
    TRY(api_find_model(req, &txn, &download->model, err));
    TRY(registry_find_tensor(txn, &download->model, request_capture(req, "tensor"), arena,
                             &download->tensor, err));
    TRY(registry_file(txn, &download->model, download->tensor.file, arena, &download->file, err));
    txn_close(txn);
    return STATUS_OK;
}

static enum status describe_array(struct request *req, const struct tensor *array,
                                  struct error *err)
{
    struct bytes shape = {0};
    for (size_t axis = 0; axis < array->shape.rank; axis++) {
        bytes_put(&shape, ",", axis > 0);
        number_put_u64(&shape, array->shape.dims[axis]);
    }
    bytes_put_char(&shape, '\0');
    enum status status = bytes_status(&shape, err);
    if (status == STATUS_OK) {
        reply_header(req, "Tensor-Dtype", array->dtype->name);
        reply_header(req, "Tensor-Shape", array->shape.rank ? shape.data : "scalar");
    }
    bytes_close(&shape);
    return status;
}

static enum status read_window(void *bundle, uint64_t offset, char *out, size_t *size,
                               struct error *err)
{
    return bundle_read(bundle, offset, out, *size, err);
}

static enum status reply_bundle(struct request *req, struct download *download,
                                const char *media_type, struct error *err)
{
    struct bundle *bundle = &download->bundle;
    /* These replies may read no data, which is what shows that a file has changed. */
    if (!bundle->size || bundle->head.size || request_header(req, "If-None-Match"))
        TRY(bundle_check(bundle, err));
    hash_to_hex(bundle_hash(bundle, download->model.version), download->etag);
    struct stream stream = {media_type, bundle->size, download->etag, read_window, bundle};
    return reply_stream(req, &stream, err);
}

static enum status reply_array(struct request *req, struct download *download, struct error *err)
{
    struct arena *arena = request_arena(req);
    struct view head = {0};
    size_t format = FORMAT_RAW;
    TRY(query_format(req, FORMATS, COUNT_OF(FORMATS), &format, err));
    if (format == FORMAT_SAFETENSORS)
        TRY(bundle_safetensors_head(&download->plan, 1, arena, &head, err));
    TRY(bundle_make(api_of(req)->files, head, &download->plan, 1, arena, &download->bundle, err));
    TRY(describe_array(req, &download->plan.result, err));
    return reply_bundle(req, download, FORMATS[format].media_type, err);
}

enum status get_tensor(struct request *req, struct error *err)
{
    struct selection selection = {.slice = request_parameter(req, "slice")};
    struct download *download = arena_alloc(request_arena(req), sizeof *download);
    if (!download)
        return error_no_memory(err);
    TRY(find_tensor(req, download, err));
    TRY(read_plan_build(&download->tensor, &download->file, &selection, request_arena(req),
                        &download->plan, err));
    return reply_array(req, download, err);
}
