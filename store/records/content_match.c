/* Compares a file with a trajectory's group hashes, or byte by byte with another file. */
#include "store/records/content_match.h"

#include "store/core/confinement.h"
#include "store/detect/file_type.h"
#include "store/frames/import/importer.h"

enum { BLOCK_BYTES = 32 * 1024 };

/* A file's text, as it is compared with a trajectory's. */
struct comparison {
    struct txn *txn;
    const struct trajectory *trajectory;
    struct text_stream *stream;
    struct bytes text;
};

/* Opens the stream, and reads it as far as the groups match. */
static enum status compare_groups(struct comparison *with, int fd, bool *matches, struct error *err)
{
    const struct trajectory *trajectory = with->trajectory;
    struct group_ref ref;
    struct stamp stamp;
    *matches = false;
    TRY(file_stamp(fd, &stamp, err));
    TRY(text_stream_open(fd, stamp.size, &with->stream, err));
    if (text_stream_encoding(with->stream) != trajectory->reading.encoding)
        return STATUS_OK;
    TRY(text_stream_read(with->stream, trajectory->head.size, &with->text, err));
    if (!view_equals(bytes_view(&with->text), trajectory->head))
        return STATUS_OK;
    for (uint64_t frame = 0; frame < trajectory->frames; frame += ref.frames) {
        TRY(trajectory_group_of_frame(with->txn, trajectory, frame, &ref, err));
        TRY(text_stream_read(with->stream, ref.bytes, &with->text, err));
        if (!hash_equals(hash_of(bytes_view(&with->text)), ref.key))
            return STATUS_OK;
    }
    *matches = true;
    return STATUS_OK;
}

/* A file that cannot be decoded matches nothing. */
static enum status finish(struct comparison *with, enum status status)
{
    bytes_close(&with->text);
    if (with->stream)
        text_stream_close(with->stream);
    return status == STATUS_BAD_FILE ? STATUS_OK : status;
}

struct import_comparison {
    struct txn *txn;
    const struct trajectory *trajectory;
    uint64_t frame;    /* the first that is not yet compared */
    struct bytes text; /* from that frame on */
};

/* Ends the import with STATUS_CANCELLED once the answer is known. */
static enum status compare_imported(void *context, struct view text, struct error *err)
{
    struct import_comparison *comparison = context;
    struct bytes *rest = &comparison->text;
    struct group_ref ref;
    bytes_put_view(rest, text);
    TRY(bytes_status(rest, err));
    for (; comparison->frame < comparison->trajectory->frames; comparison->frame += ref.frames) {
        TRY(trajectory_group_of_frame(comparison->txn, comparison->trajectory, comparison->frame,
                                      &ref, err));
        if (rest->size < ref.bytes)
            return STATUS_OK;
        if (!hash_equals(hash_of((struct view){rest->data, ref.bytes}), ref.key))
            break;
        bytes_drop_first(rest, ref.bytes);
    }
    return rest->size ? error_set(err, STATUS_CANCELLED, "the text differs") : STATUS_OK;
}

static enum status match_imported(const struct store *store, struct import_comparison *comparison,
                                  int fd, uint64_t size, enum content_match *match,
                                  struct error *err)
{
    const struct read_options *options = &comparison->trajectory->reading.options;
    char scratch[PATH_MAX];
    struct file_type type;
    struct bytes warnings = {0};
    TRY(file_type_of_content(fd, size, &type, err));
    if (type.importer != options->imported_from)
        return STATUS_OK;
    TRY(store_path(store, STORE_SCRATCH, scratch, err));
    TRY(folder_create(scratch, err));
    struct import_request request = {
        .importer = importer_of(type.importer),
        .fd = fd,
        .size = size,
        .scratch = scratch,
        .options = options,
        .allow_partial_tail = true,
        .limits = {(uint64_t)DEFAULT_INFLATED_GIB << 30, DEFAULT_INFLATION},
        .write = compare_imported,
        .context = comparison};
    enum status status = importer_run(&request, &(struct read_options){0}, &warnings, err);
    bytes_close(&warnings);
    if (status != STATUS_CANCELLED)
        TRY(status);
    if (comparison->frame == comparison->trajectory->frames)
        *match = comparison->text.size ? CONTENT_PREFIX : CONTENT_SAME;
    return STATUS_OK;
}

enum status content_match_trajectory(const struct store *store, struct txn *txn,
                                     const struct trajectory *trajectory, int fd,
                                     enum content_match *match, struct error *err)
{
    struct comparison with = {txn, trajectory};
    bool matches;
    *match = CONTENT_DIFFERS;
    if (trajectory->reading.options.imported_from) {
        struct import_comparison comparison = {txn, trajectory};
        struct stamp stamp;
        TRY(file_stamp(fd, &stamp, err));
        enum status status = match_imported(store, &comparison, fd, stamp.size, match, err);
        bytes_close(&comparison.text);
        return status == STATUS_BAD_FILE ? STATUS_OK : status;
    }
    enum status status = compare_groups(&with, fd, &matches, err);
    if (status == STATUS_OK && matches)
        status = text_stream_read(with.stream, trajectory->tail.size + 1, &with.text, err);
    if (status == STATUS_OK && matches)
        *match =
            view_equals(bytes_view(&with.text), trajectory->tail) ? CONTENT_SAME : CONTENT_PREFIX;
    return finish(&with, status);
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
