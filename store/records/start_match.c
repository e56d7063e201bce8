/* Lists groups from the catalog a batch at a time, and lets idle cores share their reading. */
#include "store/records/start_match.h"

#include "base/file.h"
#include "base/parallel.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    BATCH_GROUPS = 4096,
    BYTES_PER_THREAD = 4 << 20,
    LARGE_GROUP_BYTES = 16 << 20, /* each thread holds a group, so one alone reads such a batch */
};

struct group_batch {
    int fd;
    size_t count;
    atomic_size_t next;
    _Atomic uint64_t lines;
    atomic_bool differs;
    struct group_ref groups[BATCH_GROUPS];
};

/* Each lane counts in a byte, which a run cannot overflow. */
static uint64_t count_newlines(struct view text)
{
    typedef signed char lanes __attribute__((vector_size(16)));
    enum { STEP = 4 * sizeof(lanes), RUN = 31 * STEP };
    uint64_t count = 0;
    for (; text.size >= RUN; text = view_after(text, RUN)) {
        lanes sums = {0}, a, b, c, d;
        for (const char *at = text.data; at < text.data + RUN; at += STEP) {
            memcpy(&a, at, sizeof a);
            memcpy(&b, at + sizeof a, sizeof a);
            memcpy(&c, at + 2 * sizeof a, sizeof a);
            memcpy(&d, at + 3 * sizeof a, sizeof a);
            sums -= (a == '\n') + (b == '\n') + (c == '\n') + (d == '\n');
        }
        for (size_t i = 0; i < sizeof sums; i++)
            count += (uint8_t)sums[i];
    }
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

/* The bytes are left in `text`. */
static bool has_part(int fd, uint64_t offset, size_t size, struct hash hash, struct bytes *text)
{
    struct error ignored;
    char *room = bytes_reserve(text, size);
    return room && file_read(fd, offset, room, size, &ignored) == STATUS_OK &&
           hash_equals(hash_of((struct view){room, size}), hash);
}

static void *compare_groups(void *state)
{
    struct group_batch *batch = state;
    struct bytes text = {0};
    for (size_t i; !batch->differs && (i = batch->next++) < batch->count;) {
        const struct group_ref *group = &batch->groups[i];
        if (has_part(batch->fd, group->offset, group->bytes, group->key, &text))
            batch->lines += count_newlines((struct view){text.data, group->bytes});
        else
            batch->differs = true;
    }
    bytes_close(&text);
    return NULL;
}

static enum status compare_batches(struct txn *txn, const struct trajectory *trajectory,
                                   uint64_t end, struct group_batch *batch, struct error *err)
{
    for (uint64_t frame = 0; frame < end && !batch->differs;) {
        struct parallel helpers;
        uint64_t bytes = 0;
        bool has_large = false;
        for (batch->count = 0; frame < end && batch->count < BATCH_GROUPS; batch->count++) {
            struct group_ref *group = &batch->groups[batch->count];
            TRY(trajectory_group_of_frame(txn, trajectory, frame, group, err));
            frame += group->frames;
            bytes += group->bytes;
            has_large |= group->bytes > LARGE_GROUP_BYTES;
        }
        batch->next = 0;
        parallel_start(&helpers, has_large ? 0 : bytes / BYTES_PER_THREAD, compare_groups, batch);
        compare_groups(batch);
        parallel_join(&helpers);
    }
    return STATUS_OK;
}

enum status start_match(struct txn *txn, const struct trajectory *trajectory, uint64_t frame,
                        int fd, uint64_t *lines, bool *matches, struct error *err)
{
    struct view head = trajectory->head;
    struct bytes text = {0};
    struct group_batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return error_no_memory(err);
    batch->fd = fd;
    batch->differs =
        trajectory->reading.encoding || !has_part(fd, 0, head.size, hash_of(head), &text);
    bytes_close(&text);
    enum status status = compare_batches(txn, trajectory, frame, batch, err);
    *matches = status == STATUS_OK && !batch->differs;
    *lines = batch->lines;
    free(batch);
    return status;
}
