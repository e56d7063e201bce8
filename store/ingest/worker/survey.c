#include "store/ingest/worker/survey.h"

#include "store/frames/coding.h"
#include "store/ingest/text_stream.h"
#include "store/warnings.h"

#include <errno.h>
#include <fcntl.h>

enum {
    INFLATE_BYTES = 1 << 20,
    COST_OF_A_FILE = 64 * 1024, /* in bytes scanned */
    COST_OF_INFLATING = 32,     /* for each compressed byte */
};

/* `*whole_lines` is the size of the text up to its last newline. */
static enum status copy_text(struct text_stream *stream, int out, uint64_t *size,
                             uint64_t *whole_lines, struct error *err)
{
    struct bytes text = {0};
    enum status status;
    *size = *whole_lines = 0;
    while ((status = text_stream_read(stream, INFLATE_BYTES, &text, err)) == STATUS_OK &&
           text.size && (status = file_write(out, bytes_view(&text), err)) == STATUS_OK) {
        const char *newline = memrchr(text.data, '\n', text.size);
        if (newline)
            *whole_lines = *size + (uint64_t)(newline + 1 - text.data);
        *size += text.size;
    }
    bytes_close(&text);
    return status;
}

/* Turns the request from the compressed file to its text. */
static enum status inflate_input(const struct worker *worker, size_t index,
                                 struct scan_request *request, bool *was_cut, unsigned *coding,
                                 struct error *err)
{
    char path[PATH_MAX];
    struct text_stream *stream;
    uint64_t whole_lines = 0;
    TRY(batch_inflated_path(worker, index, path, err));
    TRY(text_stream_open(request->fd, request->size, &stream, err));
    int out = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    enum status status = out < 0 ? error_errno(err, errno, "cannot create a file to inflate into")
                                 : copy_text(stream, out, &request->size, &whole_lines, err);
    *was_cut = text_stream_was_cut(stream);
    *coding = text_stream_coding(stream);
    text_stream_close(stream);
    file_close(&request->fd);
    request->fd = out;
    if (status != STATUS_OK || !*was_cut)
        return status;
    request->size = whole_lines;
    if (request->allow_partial_tail && whole_lines)
        return STATUS_OK;
    return error_set(err, STATUS_BAD_FILE,
                     "the %s data stops in the middle; was the file cut short? "
                     "allow_partial_tail keeps the whole frames before the cut",
                     *coding & ~CODING_CR ? "UTF-16" : "compressed");
}

static void put_outline(size_t index, uint64_t text_size, const struct outline *outline,
                        struct bytes *out)
{
    bytes_put_varint(out, index);
    bytes_put_varint(out, text_size);
    bytes_put_varint(out, outline->frames);
    bytes_put_varint(out, outline->reading.format);
    bytes_put_varint(out, outline->reading.coding);
    read_options_encode(&outline->reading.options, out);
    bytes_put_string(out, bytes_view(&outline->head));
    bytes_put_string(out, bytes_view(&outline->tail));
    bytes_put_string(out, bytes_view(&outline->warnings));
    bytes_put_string(out, bytes_view(&outline->pieces));
    out->failed |= outline->warnings.failed;
}

static enum status read_outlines(struct batch *batch, struct error *err)
{
    struct reader in = {.rest = bytes_view(&batch->outlines)};
    while (in.rest.size && !in.failed) {
        struct input *input = &batch->inputs[reader_varint(&in)];
        input->text_size = reader_varint(&in);
        input->frames = reader_varint(&in);
        input->reading.format = (enum frame_format)reader_varint(&in);
        input->reading.coding = (unsigned)reader_varint(&in);
        read_options_decode(&in, &input->reading.options);
        input->head = reader_string(&in);
        input->tail = reader_string(&in);
        input->warnings = reader_string(&in);
        input->pieces = reader_string(&in);
    }
    return reader_status(&in, "the outline of a file", err);
}

static enum status survey_input(const struct worker *worker, const struct batch *batch,
                                size_t index, struct bytes *outlines, struct error *err)
{
    const struct input *input = &batch->inputs[index];
    struct scan_request request = {-1, input->size, input->reading.format, input->reading.options,
                                   input->allow_partial_tail};
    struct outline outline = {0};
    bool was_cut = false;
    unsigned coding = 0;
    enum status status = batch_open(worker, batch, index, false, &request.fd, err);
    if (status == STATUS_OK && input->is_packed)
        status = inflate_input(worker, index, &request, &was_cut, &coding, err);
    if (status == STATUS_OK)
        status = scan_frames(&request, &outline, err);
    if (status == STATUS_OK && outline.frames > TRAJECTORY_MAX_FRAMES)
        status = error_set(err, STATUS_TOO_LARGE, "a trajectory has fewer than 2^32 frames");
    if (was_cut)
        warnings_add(
            &outline.warnings,
            "the compressed data stops in the middle; the whole frames before that are kept");
    outline.reading.coding = coding;
    put_outline(index, request.size, &outline, outlines);
    outline_close(&outline);
    file_close(&request.fd);
    return status;
}

/* Every rank comes to the same choice: the least loaded of those that can read the file. */
static int choose_rank(const struct worker *worker, const struct input *input, uint64_t *loads)
{
    const struct team *team = &worker->team;
    bool local_only = batch_is_local_only(worker, input);
    int chosen = 0;
    for (int i = 1; i < (local_only ? team->local_count : team->size); i++) {
        int rank = local_only ? team->locals[i] : i;
        chosen = loads[rank] < loads[chosen] ? rank : chosen;
    }
    loads[chosen] += COST_OF_A_FILE + input->size * (input->is_packed ? COST_OF_INFLATING : 1);
    return chosen;
}

enum status survey_batch(const struct worker *worker, struct batch *batch, struct error *err)
{
    const struct team *team = &worker->team;
    struct bytes outlines = {0}, faults = {0};
    uint64_t *loads = arena_array(&batch->arena, (size_t)team->size, sizeof *loads);
    outlines.failed = !loads;
    for (size_t i = 0; loads && i < batch->count; i++)
        if (choose_rank(worker, &batch->inputs[i], loads) == team->rank &&
            survey_input(worker, batch, i, &outlines, err) != STATUS_OK)
            batch_note_fault(i, err, &faults);
    enum status status = team_send_to_all(team, &outlines, &batch->outlines, err);
    if (status == STATUS_OK)
        status = team_agree(team, read_outlines(batch, err), err);
    if (status == STATUS_OK)
        status = batch_share_faults(worker, &faults, batch, err);
    bytes_close(&outlines);
    bytes_close(&faults);
    return status;
}
