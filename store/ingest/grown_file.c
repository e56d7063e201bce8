/* Finds where the reading of a longer file can resume, and tells growth from replacement. */
#include "store/ingest/grown_file.h"

#include "store/files/text_stream.h"
#include "store/frames/catalog/frame_end.h"
#include "store/frames/catalog/frame_reader.h"
#include "store/frames/catalog/growth.h"
#include "store/frames/catalog/shard_groups.h"
#include "store/frames/formats/frame_format.h"
#include "store/ingest/regroup.h"
#include "store/ingest/text_version.h"
#include "store/records/start_match.h"

/* Adds up the groups of `held` before the point. */
static enum status sum_start(const struct store *store, struct txn *txn,
                             const struct trajectory *held, struct resume_point *point,
                             struct error *err)
{
    struct group_ref ref;
    point->stored_bytes = held->stored_bytes;
    for (uint64_t frame = 0, bytes; frame < held->frames; frame += ref.frames) {
        TRY(trajectory_group_of_frame(txn, held, frame, &ref, err));
        if (frame < point->frame) {
            text_version_add_group(&point->content, &ref);
            point->groups++;
        } else {
            TRY(shard_group_check(store, ref.key, &bytes, err));
            point->stored_bytes -= bytes;
        }
    }
    return STATUS_OK;
}

/* `*fd` is for the caller to close. */
static enum status find_point(struct ingest_plan *plan, struct txn *txn, struct ingest_task *task,
                              int *fd, struct error *err)
{
    struct trajectory held;
    struct group_ref ref;
    struct stamp stamp;
    bool is_packed, matches;
    TRY(trajectory_find(txn, view_of(task->name), &held, err));
    /* A scan needs the frame before the last to tell whether that is cut short. */
    TRY(trajectory_group_of_frame(txn, &held, held.frames > 1 ? held.frames - 2 : 0, &ref, err));
    /* One rank scans the rest, so when that is most of the file, all had better scan the whole. */
    if (!ref.first_frame || ref.offset < task->stamp.size / 2 || ref.offset >= task->stamp.size)
        return STATUS_OK;
    TRY(confinement_open(ingest_plan_folders(plan), task->place.path, fd, &stamp, err));
    TRY(text_stream_is_needed(*fd, stamp.size, &is_packed, err));
    if (is_packed)
        return STATUS_OK;
    struct resume_point point = {held.id, ref.first_frame, ref.offset, .reading = held.reading};
    TRY(start_match(txn, &held, point.frame, *fd, &point.lines, &matches, err));
    if (!matches)
        return STATUS_OK;
    TRY(sum_start(plan->store, txn, &held, &point, err));
    point.head = (struct view){arena_copy(&plan->arena, held.head), held.head.size};
    point.warnings = (struct view){arena_copy(&plan->arena, held.warnings), held.warnings.size};
    struct resume_point *kept = arena_alloc(&plan->arena, sizeof *kept);
    if (!kept || !point.head.data || !point.warnings.data)
        return error_no_memory(err);
    *kept = point;
    task->resume = kept;
    return STATUS_OK;
}

/* Whatever goes wrong here, the whole file is read, which mends it or reports it. */
enum status grown_file_plan(struct ingest_plan *plan, struct ingest_task *task, struct error *err)
{
    struct txn txn;
    int fd = -1;
    if (!task->may_have_grown)
        return STATUS_OK;
    TRY(txn_read(plan->store->catalog, &txn, err));
    enum status status = find_point(plan, &txn, task, &fd, err);
    file_close(&fd);
    txn_close(&txn);
    return status == STATUS_NO_MEMORY ? status : STATUS_OK;
}

void grown_file_add_start(struct ingest_task *task)
{
    const struct resume_point *point = task->resume;
    struct trajectory *trajectory = task->trajectory;
    text_version_add_all(&task->content, point->content);
    task->groups += point->groups;
    trajectory->base_id = point->id;
    trajectory->base_frames = point->frame;
    trajectory->frames += point->frame;
    trajectory->bytes += point->offset - point->head.size;
    trajectory->stored_bytes += point->stored_bytes;
}

/* A label that no stored frame has may come with the new ones. One that was asked for by name may
 * be a key that the stored frames have. */
static bool reads_alike(const struct read_settings *held, const struct read_settings *staged,
                        const struct read_options *asked)
{
    struct read_settings expected = *held;
    struct read_options *options = &expected.options;
    if (!*options->energy_key && !*asked->energy_key)
        memcpy(options->energy_key, staged->options.energy_key, READ_OPTION_BYTES);
    if (!*options->forces_key && !*asked->forces_key)
        memcpy(options->forces_key, staged->options.forces_key, READ_OPTION_BYTES);
    if (!*options->stress_key && !*asked->stress_key)
        memcpy(options->stress_key, staged->options.stress_key, READ_OPTION_BYTES);
    return expected.format == staged->format && expected.encoding == staged->encoding &&
           read_options_equal(options, &staged->options);
}

/* Whether one text is the other and then blank space, as when a last line gets its newline. */
static bool differ_by_blank_end(struct view a, struct view b)
{
    struct view shorter = a.size < b.size ? a : b, longer = a.size < b.size ? b : a;
    if (!view_starts_with(longer, shorter))
        return false;
    for (size_t i = shorter.size; i < longer.size; i++)
        if (!memchr(" \t\r\n", longer.data[i], 4))
            return false;
    return true;
}

/* A format may also count what stands between two frames, such as ORCA's ">", as the first's. */
static bool differ_by_end(enum frame_format_id format, struct bytes *a, struct bytes *b)
{
    if (memcmp(a->data, b->data, a->size < b->size ? a->size : b->size) != 0)
        return false;
    frame_format_trim(format, a, 0);
    frame_format_trim(format, b, 0);
    return differ_by_blank_end(bytes_view(a), bytes_view(b));
}

/* The last stored frame, as it is and as it is staged. The caller closes both. */
static enum status read_last_frames(const struct store *store, struct txn *txn,
                                    const struct trajectory *held, const struct trajectory *staged,
                                    struct bytes texts[2], struct error *err)
{
    TRY(regroup_frame_text(store, txn, held, held->frames - 1, &texts[0], err));
    return regroup_frame_text(store, txn, staged, held->frames - 1, &texts[1], err);
}

static enum status compare_last_frame(const struct store *store, struct txn *txn,
                                      const struct trajectory *held,
                                      const struct trajectory *staged, bool *is_alike,
                                      struct error *err)
{
    struct bytes texts[2] = {0};
    enum status status = read_last_frames(store, txn, held, staged, texts, err);
    *is_alike = status == STATUS_OK && differ_by_end(held->reading.format, &texts[0], &texts[1]);
    bytes_close(&texts[0]);
    bytes_close(&texts[1]);
    return status;
}

static enum status keep_former_end(const struct store *store, struct txn *txn,
                                   const struct trajectory *held, const struct trajectory *staged,
                                   struct error *err)
{
    struct bytes texts[2] = {0};
    enum status status = read_last_frames(store, txn, held, staged, texts, err);
    if (status == STATUS_OK)
        status = frame_end_keep(txn, (struct frame_place){held->id, held->frames - 1}, staged->id,
                                bytes_view(&texts[0]), bytes_view(&texts[1]), err);
    bytes_close(&texts[0]);
    bytes_close(&texts[1]);
    return status;
}

enum likeness { LIKE_NOT, LIKE_BUT_FOR_END, LIKE_EXACTLY };

/* Whether the staged frames start with those of `held`. `*split` is where their groups part. */
static enum status compare(const struct store *store, struct txn *txn,
                           const struct trajectory *held, const struct trajectory *staged,
                           struct group_target *split, enum likeness *likeness, struct error *err)
{
    struct group_ref ours, theirs;
    struct frame_address old = {*held}, new = {*staged};
    *likeness = LIKE_NOT;
    *split = (struct group_target){held->id, 0, held->head.size, held->frames - 1};
    if (staged->frames < held->frames || !view_equals(held->head, staged->head))
        return STATUS_OK;
    for (; split->frame < held->frames; split->frame += ours.frames, split->offset += ours.bytes) {
        TRY(trajectory_group_of_frame(txn, held, split->frame, &ours, err));
        TRY(trajectory_group_of_frame(txn, staged, split->frame, &theirs, err));
        if (!hash_equals(ours.key, theirs.key))
            break;
    }
    for (uint64_t frame = split->frame; frame < held->frames; frame++) {
        bool is_alike = false;
        TRY(frame_find_index(txn, (int64_t)frame, &old, err));
        TRY(frame_find_index(txn, (int64_t)frame, &new, err));
        if (hash_equals(old.hash, new.hash))
            continue;
        if (frame == held->frames - 1)
            TRY(compare_last_frame(store, txn, held, staged, &is_alike, err));
        *likeness = is_alike ? LIKE_BUT_FOR_END : LIKE_NOT;
        return STATUS_OK;
    }
    *likeness = LIKE_EXACTLY;
    return STATUS_OK;
}

enum status grown_file_has_same_text(const struct store *store, struct txn *txn,
                                     const struct trajectory *held, const struct trajectory *staged,
                                     bool *is_same, struct error *err)
{
    struct group_target split;
    enum likeness likeness = LIKE_NOT;
    enum status status = STATUS_OK;
    if (held->frames == staged->frames && view_equals(held->tail, staged->tail))
        status = compare(store, txn, held, staged, &split, &likeness, err);
    *is_same = likeness == LIKE_EXACTLY;
    return status == STATUS_DAMAGED ? STATUS_OK : status;
}

/* Whether any of the first `frames` has this label. */
static enum status has_label(struct txn *txn, const struct trajectory *trajectory, uint64_t frames,
                             enum column_kind label, bool *has, struct error *err)
{
    struct column_group group;
    *has = false;
    for (uint64_t frame = 0; frame < frames && !*has; frame += group.columns.frames) {
        TRY(column_group_read(txn, trajectory_id_of_frame(trajectory, frame), trajectory->name,
                              frame, &group, err));
        uint64_t present = columns_find(&group.columns, label, (struct view){0}).present;
        *has = present && frame + (uint64_t)__builtin_ctzll(present) < frames;
    }
    return STATUS_OK;
}

/* A new label's name can give one to stored frames, as "stress" does to those with a virial. */
static enum status compare_labels(struct txn *txn, const struct trajectory *held,
                                  const struct trajectory *staged, enum likeness *likeness,
                                  struct error *err)
{
    static const enum column_kind LABELS[] = {COLUMN_ENERGY, COLUMN_FORCES, COLUMN_STRESS};
    if (read_options_equal(&held->reading.options, &staged->reading.options))
        return STATUS_OK;
    for (size_t i = 0; i < COUNT_OF(LABELS); i++) {
        bool had, has;
        TRY(has_label(txn, held, held->frames, LABELS[i], &had, err));
        TRY(has_label(txn, staged, held->frames, LABELS[i], &has, err));
        if (has != had)
            *likeness = LIKE_NOT;
    }
    return STATUS_OK;
}

/* Fails with STATUS_NOT_FOUND if there is no entry, and with STATUS_DAMAGED if it needs mending. */
static enum status check_growth(const struct store *store, struct txn *txn,
                                const struct ingest_task *task, struct trajectory *held,
                                struct group_target *split, enum likeness *likeness,
                                struct error *err)
{
    *likeness = LIKE_NOT;
    TRY(trajectory_find(txn, view_of(task->name), held, err));
    if (!reads_alike(&held->reading, &task->trajectory->reading, &task->options->read))
        return STATUS_OK;
    TRY(compare(store, txn, held, task->trajectory, split, likeness, err));
    if (*likeness != LIKE_NOT)
        TRY(compare_labels(txn, held, task->trajectory, likeness, err));
    if (*likeness != LIKE_NOT && !task->trajectory->base_frames)
        TRY(entry_check_trajectory(NULL, txn, held, CHECK_CATALOG, err));
    return STATUS_OK;
}

enum status grown_file_publish(const struct store *store, struct txn *txn, struct ingest_task *task,
                               struct error *err)
{
    const struct trajectory *staged = task->trajectory;
    struct trajectory held, grown = *staged;
    struct group_target target;
    enum likeness likeness;
    enum status status = check_growth(store, txn, task, &held, &target, &likeness, err);
    if (status != STATUS_OK && status != STATUS_NOT_FOUND && status != STATUS_DAMAGED)
        return status;
    task->has_grown = status == STATUS_OK && likeness != LIKE_NOT;
    if (!task->has_grown) {
        target = (struct group_target){staged->id, 0, staged->head.size};
        TRY(regroup_copy(txn, staged, 0, staged->base_frames, &target, err));
        return trajectory_publish(txn, staged, err);
    }
    grown.id = held.id;
    if (likeness == LIKE_BUT_FOR_END)
        TRY(keep_former_end(store, txn, &held, staged, err));
    if (!hash_equals(held.version, staged->version)) {
        grown.last_step = staged->id;
        TRY(growth_add_step(txn, &held, staged->id, err));
    }
    TRY(regroup_remove(txn, &held, target.frame, err));
    TRY(regroup_copy(txn, staged, target.frame, staged->frames, &target, err));
    return trajectory_publish(txn, &grown, err);
}
