/* Divides a batch's pieces among the ranks by size, and encodes this rank's part a round at a time.
 */
#include "store/ingest/worker/encode_step.h"

#include "store/frames/frame_limits.h"

enum {
    ROUND_BYTES = 32 << 20,
    /* All ranks' groups may go to one owner, so many ranks take shorter rounds. */
    ALL_RANKS_ROUND_BYTES = 512 << 20,
    /* The columns and the hash of a tiny frame outweigh its text, and all go to the leader. */
    TEXT_PER_DETAIL = 16,
    LARGE_PIECE_BYTES = 3 * FRAME_SMALL_BYTES, /* small frames never make one */
    COST_OF_A_PIECE = 8 * 1024,                /* in bytes parsed */
};

struct assigned_piece {
    size_t input;
    struct text_piece piece;
};

static bool next_piece(struct view *pieces, struct text_piece *piece)
{
    if (pieces->size < sizeof *piece)
        return false;
    memcpy(piece, pieces->data, sizeof *piece);
    *pieces = view_after(*pieces, sizeof *piece);
    return true;
}

static double cost_of(const struct text_piece *piece)
{
    return (double)(piece->bytes + COST_OF_A_PIECE);
}

static double total_cost(const struct encode_step *step, bool local_only)
{
    double total = 0;
    struct text_piece piece;
    for (size_t i = 0; i < step->batch->count; i++) {
        const struct input_file *input = &step->batch->inputs[i];
        if (input_batch_is_local_only(step->worker, input) == local_only)
            for (struct view rest = input->pieces; next_piece(&rest, &piece);)
                total += cost_of(&piece);
    }
    return total;
}

/* Takes the pieces of one class whose middles lie in [from, to) of its running cost. */
static void take_range(struct encode_step *step, bool local_only, double from, double to)
{
    double at = 0;
    for (size_t i = 0; i < step->batch->count; i++) {
        struct assigned_piece assignment = {.input = i};
        struct view rest = step->batch->inputs[i].pieces;
        if (input_batch_is_local_only(step->worker, &step->batch->inputs[i]) != local_only)
            continue;
        while (next_piece(&rest, &assignment.piece)) {
            double middle = at + cost_of(&assignment.piece) / 2;
            if (middle >= from && middle < to)
                bytes_put(&step->assigned, &assignment, sizeof assignment);
            at += cost_of(&assignment.piece);
        }
    }
}

/* Where the range of the rank after `locals` local and `remotes` other ranks starts. Neighbours
 * compute their common bound from the same numbers, so each piece has exactly one rank. */
static double bound(int locals, double each_local, int remotes, double each_remote)
{
    return locals * each_local + remotes * each_remote;
}

/* Pieces that lie in the store are confined to the ranks on its host. The rest are free to go to
 * any rank, and even out the load. */
static void partition(struct encode_step *step)
{
    const struct comm *comm = &step->worker->comm;
    int locals = comm_locals_before(comm), remote_count = comm->size - comm->local_count;
    int remotes = comm->rank - locals;

    double confined = total_cost(step, true), free = total_cost(step, false);
    double confined_each = confined / comm->local_count;
    if (comm->is_local)
        take_range(step, true, locals * confined_each, (locals + 1) * confined_each);

    /* Local ranks take as much less of the rest as they have had of the confined pieces. */
    double each_local = (confined + free) / comm->size - confined_each;
    each_local = each_local > 0 ? each_local : 0;
    double each_remote = remote_count ? (free - each_local * comm->local_count) / remote_count : 0;
    double from = bound(locals, each_local, remotes, each_remote);
    double to = comm->is_local ? bound(locals + 1, each_local, remotes, each_remote)
                               : bound(locals, each_local, remotes + 1, each_remote);
    take_range(step, false, from, to);
}

enum status encode_step_open(const struct worker *worker, const struct input_batch *batch,
                             struct encode_step *step, struct error *err)
{
    *step = (struct encode_step){.worker = worker, .batch = batch, .fd = -1};
    partition(step);
    return bytes_status(&step->assigned, err);
}

void encode_step_close(struct encode_step *step)
{
    if (!step->worker)
        return;
    group_encoder_close(step->encoder);
    bytes_close(&step->assigned);
    bytes_close(&step->text);
    file_close(&step->fd);
}

bool encode_step_is_done(const struct encode_step *step)
{
    return step->next == step->assigned.size / sizeof(struct assigned_piece);
}

static enum status read_piece(struct encode_step *step, const struct assigned_piece *assignment,
                              struct error *err)
{
    size_t size = assignment->piece.bytes;
    if (step->fd < 0 || step->open_input != assignment->input) {
        file_close(&step->fd);
        step->open_input = assignment->input;
        TRY(input_batch_open(step->worker, step->batch, assignment->input,
                             step->batch->inputs[assignment->input].is_packed, &step->fd, err));
    }
    bytes_clear(&step->text);
    if (!bytes_reserve(&step->text, size + GROUP_TEXT_PADDING))
        return error_no_memory(err);
    memset(step->text.data + size, 0, GROUP_TEXT_PADDING);
    step->text.size = size;
    return file_read(step->fd, assignment->piece.offset, step->text.data, size, err);
}

static enum status encode_piece(struct encode_step *step, const struct assigned_piece *assignment,
                                struct encoded_round *encoded, struct error *err)
{
    const struct read_settings *reading = &step->batch->inputs[assignment->input].reading;
    struct text_piece rest = assignment->piece;
    TRY(read_piece(step, assignment, err));
    for (struct view text = bytes_view(&step->text); text.size;) {
        struct encoded_group group;
        TRY(group_encode(step->encoder, reading, text, rest.first_line, &group, err));
        struct group_offer offer = {
            {group.key, rest.first_frame, group.frames, rest.offset, group.text_bytes},
            assignment->input,
            group.stored.size,
            group.columns.size,
            (uint64_t)step->worker->comm.rank,
        };
        bytes_put(&encoded->offers, &offer, sizeof offer);
        bytes_put_view(&encoded->groups, group.stored);
        bytes_put_view(&encoded->details, group.columns);
        bytes_put(&encoded->details, group.frame_hashes, group.frames * sizeof(struct hash));
        text = view_after(text, group.text_bytes);
        rest.offset += group.text_bytes;
        rest.first_frame += group.frames;
        rest.first_line += group.lines;
    }
    return STATUS_OK;
}

static bool has_failed(const struct encoded_round *encoded)
{
    return encoded->offers.failed || encoded->groups.failed || encoded->details.failed;
}

static void cut_back(struct bytes *bytes, size_t size)
{
    bytes_clear(bytes);
    bytes->size = size;
}

/* If memory runs out on a large frame, that is a fault of its file, and the round is as before. */
static enum status try_piece(struct encode_step *step, const struct assigned_piece *assignment,
                             struct encoded_round *encoded, struct error *err)
{
    const struct encoded_round before = *encoded;
    const struct text_piece *piece = &assignment->piece;
    if (!step->encoder)
        TRY(group_encoder_open(&step->encoder, err));
    enum status status = encode_piece(step, assignment, encoded, err);
    bool ran_out = status == STATUS_NO_MEMORY || has_failed(encoded);
    if (!ran_out || has_failed(&before) || piece->bytes < LARGE_PIECE_BYTES)
        return status;
    cut_back(&encoded->offers, before.offers.size);
    cut_back(&encoded->groups, before.groups.size);
    cut_back(&encoded->details, before.details.size);
    bytes_close(&step->text);
    group_encoder_close(step->encoder);
    step->encoder = NULL;
    return frame_exceeds_memory(piece->first_line, piece->bytes, err);
}

/* Imported numbers have all their digits, so their groups are several times as large. A round takes
 * the text of about 8 MiB of such a file, so a larger file needs no more memory. */
static size_t weight_of(const struct input_file *input, size_t bytes)
{
    enum { LEAST = 2, USUAL = 4, MOST = 16 };
    if (!input->reading.options.imported_from)
        return bytes;
    uint64_t factor = USUAL * input->size / (input->text_size + 1);
    return bytes * (factor < LEAST ? LEAST : factor > MOST ? MOST : factor);
}

void encode_step_next_round(struct encode_step *step, struct encoded_round *encoded)
{
    size_t budget = ALL_RANKS_ROUND_BYTES / (size_t)step->worker->comm.size,
           failed_input = SIZE_MAX;
    budget = budget < ROUND_BYTES ? budget : ROUND_BYTES;
    bytes_clear(&encoded->offers);
    bytes_clear(&encoded->groups);
    bytes_clear(&encoded->details);
    bytes_clear(&encoded->faults);
    for (size_t used = 0; !encode_step_is_done(step); step->next++) {
        const struct assigned_piece *next =
            (struct assigned_piece *)step->assigned.data + step->next;
        const struct error *known = step->batch->inputs[next->input].fault;
        struct error fault;
        /* Once a file has failed, only a fault on an earlier line is of interest. */
        if (next->input == failed_input || (known && known->line < next->piece.first_line))
            continue;
        size_t weight = weight_of(&step->batch->inputs[next->input], next->piece.bytes);
        if (used && (used + weight > budget || encoded->details.size > budget / TEXT_PER_DETAIL))
            break;
        used += weight;
        if (try_piece(step, next, encoded, &fault) != STATUS_OK) {
            input_batch_note_fault(next->input, &fault, &encoded->faults);
            failed_input = next->input;
        }
    }
    encoded->offers.failed = has_failed(encoded);
}

void encoded_round_close(struct encoded_round *encoded)
{
    bytes_close(&encoded->offers);
    bytes_close(&encoded->groups);
    bytes_close(&encoded->details);
    bytes_close(&encoded->faults);
}
