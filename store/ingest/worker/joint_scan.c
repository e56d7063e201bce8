/* Scans one file in waves. In a wave each rank scans one stretch of the file, and the leader joins
 * the frames that they found. */
#include "store/ingest/worker/joint_scan.h"

#include "store/files/text_stream.h"
#include "store/frames/catalog/trajectory.h"

/* A wave is a stretch for each rank. The leader gets a few bytes for each frame in it. */
enum { LEAST_STRETCH = 4 << 20, MOST_STRETCH = 32 << 20, MOST_WAVE = 512 << 20 };

struct joint_scan {
    const struct comm *comm;
    struct frame_scan_request request;
    uint64_t stretches;
    struct bytes sent;
    struct bytes received;
    struct piece_cutter cutter; /* the leader's */
    struct bytes findings;      /* of the first stretch */
};

bool joint_scan_suits(const struct worker *worker, const struct input_file *input,
                      uint64_t batch_bytes)
{
    uint64_t ranks = (uint64_t)worker->comm.size;
    return !input->is_packed && !input->resume.frame &&
           input->size >= 2 * (uint64_t)LEAST_STRETCH && input->size > batch_bytes / ranks;
}

static uint64_t count_stretches(uint64_t size, uint64_t ranks)
{
    uint64_t most = MOST_WAVE / ranks < MOST_STRETCH ? MOST_WAVE / ranks : MOST_STRETCH;
    uint64_t count = (size / (most * ranks) + 1) * ranks;
    return count < size / LEAST_STRETCH ? count : size / LEAST_STRETCH;
}

static void put_stretch(const struct file_stretch *stretch, bool is_sound, struct bytes *out)
{
    struct bytes findings = {0};
    read_options_encode(&stretch->outline.reading.options, &findings);
    bytes_put_view(&findings, bytes_view(&stretch->outline.warnings));
    bytes_put_varint(out, is_sound);
    bytes_put_varint(out, stretch->start);
    bytes_put_string(out, bytes_view(&findings));
    bytes_put_string(out, bytes_view(&stretch->outline.head));
    bytes_put_string(out, bytes_view(&stretch->outline.tail));
    bytes_put_string(out, bytes_view(&stretch->frames));
    out->failed |= findings.failed;
    bytes_close(&findings);
}

static void scan_own(struct joint_scan *joint, uint64_t number)
{
    uint64_t length = joint->request.size / joint->stretches;
    uint64_t to = number + 1 < joint->stretches ? (number + 1) * length : UINT64_MAX;
    struct file_stretch stretch = {0};
    struct error ignored;
    bool is_sound =
        joint->request.fd >= 0 &&
        frame_scan_stretch(&joint->request, number * length, to, &stretch, &ignored) == STATUS_OK;
    put_stretch(&stretch, is_sound, &joint->sent);
    file_stretch_close(&stretch);
}

static bool join_stretch(struct joint_scan *joint, struct reader *in)
{
    struct file_outline *outline = joint->cutter.outline;
    bool is_sound = reader_varint(in);
    uint64_t start = reader_varint(in);
    struct view findings = reader_string(in), head = reader_string(in), tail = reader_string(in);
    struct reader frames = {.rest = reader_string(in)};
    if (!outline->frames) {
        struct reader first = {.rest = findings};
        read_options_decode(&first, &outline->reading.options);
        bytes_put_view(&outline->warnings, first.rest);
        bytes_put_view(&outline->head, head);
        bytes_put_view(&joint->findings, findings);
        joint->cutter.offset = head.size;
    }
    if (!is_sound || !joint->findings.data || start != joint->cutter.offset ||
        !view_equals(findings, bytes_view(&joint->findings)))
        return false;
    while (frames.rest.size && !frames.failed) {
        uint64_t bytes = reader_varint(&frames);
        piece_cutter_add_frame(&joint->cutter, bytes, reader_varint(&frames));
    }
    bytes_put_view(&outline->tail, tail);
    return outline->frames <= TRAJECTORY_MAX_FRAMES;
}

/* `place` is this rank's among the `ranks` that take part, or negative. */
static enum status scan_waves(struct joint_scan *joint, int place, int ranks, bool *done,
                              struct error *err)
{
    char gave_up = false;
    for (uint64_t first = 0; first < joint->stretches && !gave_up; first += (uint64_t)ranks) {
        bytes_clear(&joint->sent);
        if (place >= 0 && first + (uint64_t)place < joint->stretches)
            scan_own(joint, first + (uint64_t)place);
        TRY(comm_send_to_leader(joint->comm, &joint->sent, &joint->received, err));
        for (struct reader in = {.rest = bytes_view(&joint->received)}; in.rest.size && !gave_up;)
            gave_up = (char)!join_stretch(joint, &in);
        comm_merge_flags(joint->comm, &gave_up, 1);
    }
    piece_cutter_end_piece(&joint->cutter);
    *done = !gave_up;
    return STATUS_OK;
}

enum status joint_scan(const struct worker *worker, const struct input_batch *batch, size_t index,
                       struct file_outline *outline, bool *done, struct error *err)
{
    const struct comm *comm = &worker->comm;
    const struct input_file *input = &batch->inputs[index];
    bool local_only = input_batch_is_local_only(worker, input);
    int ranks = local_only ? comm->local_count : comm->size;
    int place = comm->rank;
    if (local_only)
        place = comm->is_local ? comm_locals_before(comm) : -1;
    struct joint_scan joint = {comm, input_batch_scan_request(worker, input),
                               count_stretches(input->size, (uint64_t)ranks), .cutter = {outline}};
    *outline = (struct file_outline){.reading = input->reading};
    bool is_packed;
    /* If the file does not open, that is told when it is scanned alone or read. */
    if (place >= 0 &&
        input_batch_open(worker, batch, index, false, &joint.request.fd, err) == STATUS_OK &&
        (text_stream_is_needed(joint.request.fd, input->size, &is_packed, err) != STATUS_OK ||
         is_packed))
        file_close(&joint.request.fd);
    enum status status = scan_waves(&joint, place, ranks, done, err);
    file_close(&joint.request.fd);
    bytes_close(&joint.sent);
    bytes_close(&joint.received);
    bytes_close(&joint.findings);
    return status;
}
