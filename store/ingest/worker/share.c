#include "store/ingest/worker/share.h"

enum {
    ROUND_BYTES = 32 << 20,
    /* All ranks' groups may go to one owner, so a large team takes shorter rounds. */
    TEAM_ROUND_BYTES = 512 << 20,
    /* The columns and the hash of a tiny frame outweigh its text, and all go to the leader. */
    TEXT_PER_DETAIL = 16,
    COST_OF_A_PIECE = 8 * 1024, /* in bytes parsed */
};

struct assignment {
    size_t input;
    struct piece piece;
};

static bool next_piece(struct view *pieces, struct piece *piece)
{
    if (pieces->size < sizeof *piece)
        return false;
    memcpy(piece, pieces->data, sizeof *piece);
    *pieces = view_after(*pieces, sizeof *piece);
    return true;
}

static double cost_of(const struct piece *piece)
{
    return (double)(piece->bytes + COST_OF_A_PIECE);
}

static double total_cost(const struct share *share, bool local_only)
{
    double total = 0;
    struct piece piece;
    for (size_t i = 0; i < share->batch->count; i++) {
        const struct input *input = &share->batch->inputs[i];
        if (batch_is_local_only(share->worker, input) == local_only)
            for (struct view rest = input->pieces; next_piece(&rest, &piece);)
                total += cost_of(&piece);
    }
    return total;
}

/* Takes the pieces of one class whose middles lie in [from, to) of its running cost. */
static void take_range(struct share *share, bool local_only, double from, double to)
{
    double at = 0;
    for (size_t i = 0; i < share->batch->count; i++) {
        struct assignment assignment = {.input = i};
        struct view rest = share->batch->inputs[i].pieces;
        if (batch_is_local_only(share->worker, &share->batch->inputs[i]) != local_only)
            continue;
        while (next_piece(&rest, &assignment.piece)) {
            double middle = at + cost_of(&assignment.piece) / 2;
            if (middle >= from && middle < to)
                bytes_put(&share->assigned, &assignment, sizeof assignment);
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

static void partition(struct share *share)
{
    const struct team *team = &share->worker->team;
    int locals = team_locals_before(team), remote_count = team->size - team->local_count;
    int remotes = team->rank - locals;

    double confined = total_cost(share, true), free = total_cost(share, false);
    double confined_each = confined / team->local_count;
    if (team->is_local)
        take_range(share, true, locals * confined_each, (locals + 1) * confined_each);

    /* Local ranks take as much less of the rest as they have had of the confined pieces. */
    double each_local = (confined + free) / team->size - confined_each;
    each_local = each_local > 0 ? each_local : 0;
    double each_remote = remote_count ? (free - each_local * team->local_count) / remote_count : 0;
    take_range(share, false, bound(locals, each_local, remotes, each_remote),
               bound(locals + team->is_local, each_local, remotes + !team->is_local, each_remote));
}

enum status share_open(const struct worker *worker, const struct batch *batch, struct share *share,
                       struct error *err)
{
    *share = (struct share){.worker = worker, .batch = batch, .fd = -1};
    partition(share);
    TRY(bytes_status(&share->assigned, err));
    return group_encoder_open(&share->encoder, err);
}

void share_close(struct share *share)
{
    if (!share->worker)
        return;
    group_encoder_close(share->encoder);
    bytes_close(&share->assigned);
    bytes_close(&share->text);
    file_close(&share->fd);
}

bool share_is_done(const struct share *share)
{
    return share->next == share->assigned.size / sizeof(struct assignment);
}

static enum status read_piece(struct share *share, const struct assignment *assignment,
                              struct error *err)
{
    size_t size = assignment->piece.bytes;
    if (share->fd < 0 || share->open_input != assignment->input) {
        file_close(&share->fd);
        share->open_input = assignment->input;
        TRY(batch_open(share->worker, share->batch, assignment->input,
                       share->batch->inputs[assignment->input].is_packed, &share->fd, err));
    }
    bytes_clear(&share->text);
    if (!bytes_reserve(&share->text, size + GROUP_TEXT_PADDING))
        return error_no_memory(err);
    memset(share->text.data + size, 0, GROUP_TEXT_PADDING);
    share->text.size = size;
    return file_read(share->fd, assignment->piece.offset, share->text.data, size, err);
}

static enum status encode_piece(struct share *share, const struct assignment *assignment,
                                struct harvest *harvest, struct error *err)
{
    const struct reading *reading = &share->batch->inputs[assignment->input].reading;
    struct piece rest = assignment->piece;
    TRY(read_piece(share, assignment, err));
    for (struct view text = bytes_view(&share->text); text.size;) {
        struct encoded_group group;
        TRY(group_encode(share->encoder, reading, text, rest.first_line, &group, err));
        struct offer offer = {
            {group.key, rest.first_frame, group.frames, rest.offset, group.text_bytes},
            assignment->input,
            group.stored.size,
            group.columns.size,
            (uint64_t)share->worker->team.rank,
        };
        bytes_put(&harvest->offers, &offer, sizeof offer);
        bytes_put_view(&harvest->groups, group.stored);
        bytes_put_view(&harvest->details, group.columns);
        bytes_put(&harvest->details, group.frame_hashes, group.frames * sizeof(struct hash));
        text = view_after(text, group.text_bytes);
        rest.offset += group.text_bytes;
        rest.first_frame += group.frames;
        rest.first_line += group.lines;
    }
    return STATUS_OK;
}

void share_encode_round(struct share *share, struct harvest *harvest)
{
    size_t budget = TEAM_ROUND_BYTES / (size_t)share->worker->team.size, failed_input = SIZE_MAX;
    budget = budget < ROUND_BYTES ? budget : ROUND_BYTES;
    bytes_clear(&harvest->offers);
    bytes_clear(&harvest->groups);
    bytes_clear(&harvest->details);
    bytes_clear(&harvest->faults);
    for (size_t used = 0; !share_is_done(share); share->next++) {
        const struct assignment *next = (struct assignment *)share->assigned.data + share->next;
        const struct error *known = share->batch->inputs[next->input].fault;
        struct error fault;
        /* Once a file has failed, only a fault on an earlier line is of interest. */
        if (next->input == failed_input || (known && known->line < next->piece.first_line))
            continue;
        if (used &&
            (used + next->piece.bytes > budget || harvest->details.size > budget / TEXT_PER_DETAIL))
            break;
        used += next->piece.bytes;
        if (encode_piece(share, next, harvest, &fault) != STATUS_OK) {
            batch_note_fault(next->input, &fault, &harvest->faults);
            failed_input = next->input;
        }
    }
    harvest->offers.failed |= harvest->groups.failed || harvest->details.failed;
}

void harvest_close(struct harvest *harvest)
{
    bytes_close(&harvest->offers);
    bytes_close(&harvest->groups);
    bytes_close(&harvest->details);
    bytes_close(&harvest->faults);
}
