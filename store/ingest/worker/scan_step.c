/* Finds where the frames of a batch's files lie. A large plain file is scanned by all ranks
 * together (joint_scan.c), and any other by one rank, which first inflates or imports it if need
 * be. Each file's outline then goes to every rank. */
#include "store/ingest/worker/scan_step.h"

#include "store/core/warnings.h"
#include "store/files/encoding.h"
#include "store/files/text_stream.h"
#include "store/ingest/worker/import_step.h"
#include "store/ingest/worker/joint_scan.h"
#include "store/ingest/worker/resumed_scan.h"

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
                                 struct frame_scan_request *request, bool *was_cut,
                                 unsigned *encoding, struct error *err)
{
    char path[PATH_MAX];
    struct text_stream *stream;
    uint64_t whole_lines = 0;
    TRY(input_batch_inflated_path(worker, index, path, err));
    TRY(text_stream_open(request->fd, request->size, &stream, err));
    text_stream_limit(stream, worker->spec.inflation);
    int out = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    enum status status = out < 0 ? error_errno(err, errno, "cannot create a file to inflate into")
                                 : copy_text(stream, out, &request->size, &whole_lines, err);
    *was_cut = text_stream_was_cut(stream);
    *encoding = text_stream_encoding(stream);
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
                     *encoding & ~ENCODING_CR ? "UTF-16" : "compressed");
}

static void put_outline(size_t index, bool is_packed, bool is_resumed, uint64_t text_size,
                        const struct file_outline *outline, struct bytes *out)
{
    bytes_put_varint(out, index);
    bytes_put_varint(out, is_packed);
    bytes_put_varint(out, is_resumed);
    bytes_put_varint(out, text_size);
    bytes_put_varint(out, outline->frames);
    bytes_put_varint(out, outline->reading.format);
    bytes_put_varint(out, outline->reading.encoding);
    read_options_encode(&outline->reading.options, out);
    bytes_put_string(out, bytes_view(&outline->head));
    bytes_put_string(out, bytes_view(&outline->tail));
    bytes_put_string(out, bytes_view(&outline->warnings));
    bytes_put_string(out, bytes_view(&outline->pieces));
    out->failed |= outline->warnings.failed || outline->head.failed || outline->tail.failed ||
                   outline->pieces.failed;
}

static enum status read_outlines(struct input_batch *batch, struct error *err)
{
    struct reader in = {.rest = bytes_view(&batch->outlines)};
    while (in.rest.size && !in.failed) {
        struct input_file *input = &batch->inputs[reader_varint(&in)];
        input->is_packed = reader_varint(&in);
        input->is_resumed = reader_varint(&in);
        input->text_size = reader_varint(&in);
        input->frames = reader_varint(&in);
        input->reading.format = (enum frame_format_id)reader_varint(&in);
        input->reading.encoding = (unsigned)reader_varint(&in);
        read_options_decode(&in, &input->reading.options);
        input->head = reader_string(&in);
        input->tail = reader_string(&in);
        input->warnings = reader_string(&in);
        input->pieces = reader_string(&in);
    }
    return reader_status(&in, "the outline of a file", err);
}

/* What one rank has found. */
struct scan_results {
    struct bytes outlines;
    struct bytes faults;
    char *handed_back; /* for each input: it proved packed, on a host that has no store */
};

static enum status scan_input(const struct worker *worker, const struct input_batch *batch,
                              size_t index, struct scan_results *results, struct error *err)
{
    struct frame_scan_request request = input_batch_scan_request(worker, &batch->inputs[index]);
    struct file_outline outline = {0};
    bool was_cut = false, is_packed = false;
    unsigned encoding = 0;
    struct bytes import_warnings = {0};
    enum status status = input_batch_open(worker, batch, index, false, &request.fd, err);
    if (status == STATUS_OK && request.options.imported_from)
        status = import_step_run(worker, index, &request, &import_warnings, err);
    bool is_imported = request.options.imported_from;
    if (status == STATUS_OK && !is_imported)
        status = text_stream_is_needed(request.fd, request.size, &is_packed, err);
    if (is_packed && !worker->comm.is_local) {
        results->handed_back[index] = true;
        file_close(&request.fd);
        return STATUS_OK;
    }
    if (is_packed)
        status = inflate_input(worker, index, &request, &was_cut, &encoding, err);
    bool is_resumed = status == STATUS_OK && !is_packed && batch->inputs[index].resume.frame &&
                      resumed_scan(&batch->inputs[index], request, &outline);
    if (status == STATUS_OK && !is_resumed)
        status = frame_scan_file(&request, &outline, err);
    if (status == STATUS_OK && outline.frames > TRAJECTORY_MAX_FRAMES)
        status = error_set(err, STATUS_TOO_LARGE, "a trajectory has fewer than 2^32 frames");
    if (was_cut)
        warnings_add(
            &outline.warnings,
            "the compressed data stops in the middle; the whole frames before that are kept");
    struct view rest = bytes_view(&import_warnings);
    for (const char *warning; (warning = warnings_next(&rest));)
        warnings_add(&outline.warnings, "%s", warning);
    bytes_close(&import_warnings);
    outline.reading.encoding = encoding;
    put_outline(index, is_packed || is_imported, is_resumed, request.size, &outline,
                &results->outlines);
    file_outline_close(&outline);
    file_close(&request.fd);
    return status;
}

/* Every rank comes to the same choice: the least loaded of those that can read the file. */
static int choose_rank(const struct worker *worker, const struct input_file *input, uint64_t *loads)
{
    const struct comm *comm = &worker->comm;
    bool local_only = input_batch_is_local_only(worker, input);
    int chosen = 0;
    for (int i = 1; i < (local_only ? comm->local_count : comm->size); i++) {
        int rank = local_only ? comm->locals[i] : i;
        chosen = loads[rank] < loads[chosen] ? rank : chosen;
    }
    loads[chosen] += COST_OF_A_FILE + (input->size - input->resume.offset) *
                                          (input->is_packed ? COST_OF_INFLATING : 1);
    return chosen;
}

/* Gives each input that is left to one rank. */
static void scan_singly(const struct worker *worker, struct input_batch *batch, uint64_t *loads,
                        struct scan_results *results)
{
    struct error fault;
    for (size_t i = 0; i < batch->count; i++) {
        struct input_file *input = &batch->inputs[i];
        if (!input->is_scanned && choose_rank(worker, input, loads) == worker->comm.rank &&
            scan_input(worker, batch, i, results, &fault) != STATUS_OK)
            input_batch_note_fault(i, &fault, &results->faults);
        input->is_scanned = true;
    }
}

static enum status scan_jointly(const struct worker *worker, struct input_batch *batch,
                                struct scan_results *results, struct error *err)
{
    uint64_t total = 0;
    for (size_t i = 0; i < batch->count; i++)
        total += batch->inputs[i].size;
    for (size_t i = 0; i < batch->count; i++) {
        struct input_file *input = &batch->inputs[i];
        struct file_outline outline;
        if (!joint_scan_suits(worker, input, total))
            continue;
        enum status status = joint_scan(worker, batch, i, &outline, &input->is_scanned, err);
        if (input->is_scanned && comm_is_leader(&worker->comm))
            put_outline(i, false, false, input->size, &outline, &results->outlines);
        file_outline_close(&outline);
        TRY(status);
    }
    return STATUS_OK;
}

static enum status scan_batch(const struct worker *worker, struct input_batch *batch,
                              struct scan_results *results, struct error *err)
{
    const struct comm *comm = &worker->comm;
    uint64_t *loads = arena_array(&batch->arena, (size_t)comm->size, sizeof *loads);
    results->handed_back = arena_array(&batch->arena, batch->count, 1);
    TRY(comm_agree(comm, loads && results->handed_back ? STATUS_OK : error_no_memory(err), err));
    TRY(scan_jointly(worker, batch, results, err));
    scan_singly(worker, batch, loads, results);
    /* The ranks that are done should sleep, and merging would spin. */
    TRY(comm_agree(comm, STATUS_OK, err));
    comm_merge_flags(comm, results->handed_back, batch->count);
    for (size_t i = 0; i < batch->count; i++) {
        batch->inputs[i].is_packed |= results->handed_back[i];
        batch->inputs[i].is_scanned = !results->handed_back[i];
    }
    scan_singly(worker, batch, loads, results);
    TRY(comm_send_to_all(comm, &results->outlines, &batch->outlines, err));
    TRY(comm_agree(comm, read_outlines(batch, err), err));
    return input_batch_merge_faults(worker, &results->faults, batch, err);
}

enum status scan_step_run(const struct worker *worker, struct input_batch *batch, struct error *err)
{
    struct scan_results results = {0};
    enum status status = scan_batch(worker, batch, &results, err);
    bytes_close(&results.outlines);
    bytes_close(&results.faults);
    return status;
}
