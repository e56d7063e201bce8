/* GET /v1/models/{model}/tensors/{tensor}: one selection, in any of four formats. */
#include "api/models/tensors.h"

#include "api/models/tensor_request.h"
#include "api/request/context.h"
#include "api/request/query.h"
#include "base/number.h"
#include "server/reply.h"
#include "store/tensors/formats/npy_write.h"
#include "store/tensors/read/tensor_json.h"

enum tensor_reply_format { FORMAT_RAW, FORMAT_NPY, FORMAT_SAFETENSORS, FORMAT_JSON };

static const struct reply_format FORMATS[] = {
    [FORMAT_RAW] = {"raw", "application/octet-stream"},
    [FORMAT_NPY] = {"npy", "application/x-npy"},
    [FORMAT_SAFETENSORS] = {"safetensors", SAFETENSORS_MEDIA_TYPE},
    [FORMAT_JSON] = {"json", "application/json"},
};

static enum status describe_array(struct request *req, const struct dtype *dtype,
                                  struct shape shape, struct error *err)
{
    struct bytes text = {0};
    for (size_t axis = 0; axis < shape.rank; axis++) {
        bytes_put(&text, ",", axis > 0);
        number_put_u64(&text, shape.dims[axis]);
    }
    bytes_put_char(&text, '\0');
    enum status status = bytes_status(&text, err);
    if (status == STATUS_OK) {
        reply_header(req, "Tensor-Dtype", dtype->name);
        reply_header(req, "Tensor-Shape", shape.rank ? text.data : "scalar");
    }
    bytes_close(&text);
    return status;
}

/* JSON is all head: its length is known only once it is written. */
static enum status encode(struct request *req, size_t format, const struct read_plan *plan,
                          const struct dtype *dtype, struct bundle *bundle, struct error *err)
{
    struct arena *arena = request_arena(req);
    struct read_context context = tensor_request_read_context(req);
    struct view head = {0};
    if (format == FORMAT_NPY)
        TRY(npy_write_head(&plan->result, arena, &head, err));
    if (format == FORMAT_SAFETENSORS)
        TRY(bundle_safetensors_head(plan, 1, (struct view){0}, arena, &head, err));
    if (format == FORMAT_JSON)
        TRY(tensor_json(plan, dtype, &context, arena, &head, err));
    return bundle_make(context.files, head, plan, format != FORMAT_JSON, arena, bundle, err);
}

enum status get_tensor(struct request *req, struct error *err)
{
    struct read_planner planner;
    struct selector selector;
    struct bundle bundle;
    const struct tensor *tensor;
    size_t format = FORMAT_RAW;
    struct read_plan *plan = arena_alloc(request_arena(req), sizeof *plan);
    if (!plan)
        return error_no_memory(err);

    TRY(tensor_request_planner(req, &planner, err));
    TRY(read_planner_find(&planner, request_capture(req, "tensor"), &tensor, err));
    TRY(tensor_request_selector(req, &selector, err));
    TRY(query_format(req, FORMATS, COUNT_OF(FORMATS), &format, err));
    if (tensor->dtype->block_elements && !selector.dtype && format != FORMAT_RAW)
        return dtype_refuse_blocks(tensor->dtype, FORMATS[format].name, err);
    if (format == FORMAT_JSON)
        TRY(request_may_block(req, err));
    TRY((format == FORMAT_JSON ? read_planner_plan_values
                               : read_planner_plan)(&planner, tensor, &selector, plan, err));
    txn_close(planner.txn);
    const struct dtype *dtype =
        selector.dtype || plan->decoder ? plan->result.dtype : tensor->dtype;
    TRY(encode(req, format, plan, dtype, &bundle, err));
    TRY(describe_array(req, dtype, plan->result.shape, err));
    return tensor_request_reply(req, &bundle, planner.model.version, FORMATS[format].media_type,
                                err);
}
