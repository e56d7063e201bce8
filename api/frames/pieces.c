/* Fills a stream's fixed windows from pieces of any size. */
#include "api/frames/pieces.h"

struct pieces {
    piece_fn *next;
    void *state;
    bool ended;
    struct bytes piece;
    struct view unsent;
};

static void close_pieces(void *pieces)
{
    bytes_close(&((struct pieces *)pieces)->piece);
}

static enum status read_pieces(void *state, uint64_t offset, char *out, size_t *size,
                               struct error *err)
{
    (void)offset;
    struct pieces *pieces = state;
    size_t done = 0;
    while (done < *size && (pieces->unsent.size || !pieces->ended)) {
        if (!pieces->unsent.size) {
            bytes_clear(&pieces->piece);
            TRY(pieces->next(pieces->state, &pieces->piece, &pieces->ended, err));
            TRY(bytes_status(&pieces->piece, err));
            pieces->unsent = bytes_view(&pieces->piece);
            continue;
        }
        size_t count = pieces->unsent.size < *size - done ? pieces->unsent.size : *size - done;
        memcpy(out + done, pieces->unsent.data, count);
        pieces->unsent = view_after(pieces->unsent, count);
        done += count;
    }
    *size = done;
    return STATUS_OK;
}

enum status pieces_open(struct request *req, piece_fn *next, void *state, struct stream *stream,
                        struct error *err)
{
    struct pieces *pieces = arena_alloc(request_arena(req), sizeof *pieces);
    if (!pieces)
        return error_no_memory(err);
    *pieces = (struct pieces){next, state};
    stream->read = read_pieces;
    stream->state = pieces;
    return arena_defer(request_arena(req), close_pieces, pieces, err);
}
