/* Cuts the frames that a scan finds into groups, and the groups into pieces, which are what
 * ranks are given to encode. */
#include "store/frames/formats/frame_scan.h"

#include "store/frames/frame_limits.h"

#include <assert.h>

enum { PIECE_FULL_BYTES = 2 << 20 };

void piece_cutter_end_piece(struct piece_cutter *cutter)
{
    if (cutter->piece.bytes)
        bytes_put(&cutter->outline->pieces, &cutter->piece, sizeof cutter->piece);
    cutter->piece.bytes = 0;
}

void piece_cutter_add_frame(struct piece_cutter *cutter, uint64_t bytes, uint64_t lines)
{
    assert(cutter->group_frames < GROUP_MAX_FRAMES);
    if (!cutter->piece.bytes)
        cutter->piece = (struct text_piece){.offset = cutter->offset,
                                            .first_frame = cutter->outline->frames,
                                            .first_line = cutter->line + 1};
    cutter->offset += bytes;
    cutter->line += lines;
    cutter->outline->frames++;
    cutter->piece.bytes += bytes;
    cutter->group_bytes += bytes;
    if (!group_is_full(++cutter->group_frames, cutter->group_bytes))
        return;
    cutter->group_frames = cutter->group_bytes = 0;
    if (cutter->piece.bytes >= PIECE_FULL_BYTES)
        piece_cutter_end_piece(cutter);
}
