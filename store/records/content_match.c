/* Compares a file with a trajectory's group hashes, or byte by byte with another file. */
#include "store/records/content_match.h"

#include "store/core/confinement.h"
#include "store/files/text_stream.h"

enum { BLOCK_BYTES = 32 * 1024 };

static enum status compare_text(struct txn *txn, const struct trajectory *trajectory,
                                struct text_stream *stream, struct bytes *text,
                                enum content_match *match, struct error *err)
{
    struct group_ref ref;
    if (text_stream_encoding(stream) != trajectory->reading.encoding)
        return STATUS_OK;
    TRY(text_stream_read(stream, trajectory->head.size, text, err));
    if (!view_equals(bytes_view(text), trajectory->head))
        return STATUS_OK;
    for (uint64_t frame = 0; frame < trajectory->frames; frame += ref.frames) {
        TRY(trajectory_group_of_frame(txn, trajectory, frame, &ref, err));
        TRY(text_stream_read(stream, ref.bytes, text, err));
        if (!hash_equals(hash_of(bytes_view(text)), ref.key))
            return STATUS_OK;
    }
    TRY(text_stream_read(stream, trajectory->tail.size + 1, text, err));
    *match = view_equals(bytes_view(text), trajectory->tail) ? CONTENT_SAME : CONTENT_PREFIX;
    return STATUS_OK;
}

enum status content_match_trajectory(struct txn *txn, const struct trajectory *trajectory, int fd,
                                     enum content_match *match, struct error *err)
{
    struct stamp stamp;
    struct text_stream *stream;
    struct bytes text = {0};
    *match = CONTENT_DIFFERS;
    TRY(file_stamp(fd, &stamp, err));
    TRY(text_stream_open(fd, stamp.size, &stream, err));
    enum status status = compare_text(txn, trajectory, stream, &text, match, err);
    bytes_close(&text);
    text_stream_close(stream);
    return status == STATUS_BAD_FILE ? STATUS_OK : status;
}

bool content_match_files(const char *path, const char *other_path)
{
    char block[BLOCK_BYTES], other_block[BLOCK_BYTES];
    struct stamp stamp, other_stamp;
    struct error ignored;
    int fd = -1, other = -1;
    bool same = confinement_open(NULL, path, &fd, &stamp, &ignored) == STATUS_OK &&
                confinement_open(NULL, other_path, &other, &other_stamp, &ignored) == STATUS_OK &&
                stamp.size == other_stamp.size;
    for (uint64_t at = 0; same && at < stamp.size; at += BLOCK_BYTES) {
        size_t size = stamp.size - at < BLOCK_BYTES ? stamp.size - at : BLOCK_BYTES;
        same = file_read(fd, at, block, size, &ignored) == STATUS_OK &&
               file_read(other, at, other_block, size, &ignored) == STATUS_OK &&
               !memcmp(block, other_block, size);
    }
    file_close(&fd);
    file_close(&other);
    return same;
}
