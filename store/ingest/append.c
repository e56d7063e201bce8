/* Checks an upload against the trajectory that it is appended to, and joins the two. */
#include "store/ingest/append.h"

#include "store/core/warnings.h"
#include "store/frames/catalog/frame_end.h"
#include "store/frames/catalog/frame_reader.h"
#include "store/frames/catalog/growth.h"
#include "store/frames/catalog/shard_groups.h"
#include "store/frames/formats/frame_format.h"
#include "store/ingest/regroup.h"
#include "store/ingest/text_version.h"

/* It takes the place of the last stored group. */
struct append_joint {
    struct group_ref ref;
    struct view columns;
    uint64_t staged_frames; /* that it has taken in */
    uint64_t stored_bytes;  /* of the whole trajectory afterwards */
};

static enum status differs(const char *name, const char *what, const char *held, const char *given,
                           struct error *err)
{
    return error_set(err, STATUS_CONFLICT,
                     "the %s of \"%s\" is \"%s\", but this upload's is \"%s\"; append only frames "
                     "that read alike, or choose another name",
                     what, name, held, given);
}

/* `only` has a bit for each row of INGEST_OPTIONS that is to be compared. */
static enum status compare_options(const char *name, const struct read_options *held,
                                   const struct read_options *given, uint32_t only,
                                   struct error *err)
{
    struct ingest_options ours = {.read = *held}, theirs = {.read = *given};
    for (size_t i = 0; i < INGEST_OPTION_COUNT; i++) {
        const struct ingest_option *option = &INGEST_OPTIONS[i];
        const char *before = ingest_option_text(&ours, option);
        const char *after = ingest_option_text(&theirs, option);
        if (only >> i & 1 && strcmp(before, after) != 0)
            return differs(name, option->name, before, after, err);
    }
    return STATUS_OK;
}

/* The options that were given a value. One that is left to the scan is compared after that. */
static uint32_t chosen_options(const struct ingest_options *options)
{
    uint32_t chosen = options->given;
    for (size_t i = 0; i < INGEST_OPTION_COUNT; i++) {
        const char *text = ingest_option_text(options, &INGEST_OPTIONS[i]);
        if (!*text || !strcmp(text, "auto"))
            chosen &= ~(1U << i);
    }
    return chosen;
}

/* STATUS_NOT_FOUND if the upload is to make the trajectory. */
static enum status find_target(struct txn *txn, const char *name,
                               const struct ingest_options *options, struct trajectory *held,
                               struct error *err)
{
    struct hash version = {0};
    char current[HASH_HEX_SIZE];
    enum status status = trajectory_find(txn, view_of(name), held, err);
    if (status == STATUS_NOT_FOUND && *options->version)
        return error_set(err, STATUS_CONFLICT,
                         "no trajectory is named \"%s\", so it does not have that version; leave "
                         "out version to make it",
                         name);
    TRY(status);
    if (*held->path)
        return error_set(
            err, STATUS_CONFLICT,
            "\"%s\" is read from the file \"%s\" in a data folder; append to that file", name,
            held->source);
    hash_to_hex(held->version, current);
    if (*options->version && (!hash_from_hex(view_of(options->version), &version) ||
                              !hash_equals(version, held->version)))
        return error_set(err, STATUS_CONFLICT,
                         "the version of \"%s\" is %s, and not %s; if this is a retry, the first "
                         "try may have added the frames",
                         name, current, options->version);
    return compare_options(name, &held->reading.options, &options->read, chosen_options(options),
                           err);
}

static enum status check_type(const char *name, const struct trajectory *held,
                              struct file_type type, struct error *err)
{
    if (type.kind != KIND_TRAJECTORY || held->reading.format == type.frames)
        return STATUS_OK;
    return differs(name, "format", frame_format_of(held->reading.format)->name,
                   frame_format_of(type.frames)->name, err);
}

static enum status refuse_model(struct error *err)
{
    return error_set(err, STATUS_CONFLICT,
                     "only frames can be appended, and this is a model; use if_exists=replace");
}

enum status append_check(const struct store *store, const struct upload *upload, const char *name,
                         const struct ingest_options *options, struct error *err)
{
    struct trajectory held;
    struct stamp stamp;
    struct file_type type;
    struct txn txn;
    TRY(file_stamp(upload->fd, &stamp, err));
    if (file_type_of_content(upload->fd, stamp.size, &type, err) != STATUS_OK)
        type.kind = KIND_UNKNOWN;
    if (type.kind == KIND_MODEL)
        return refuse_model(err);
    TRY(txn_read(store->catalog, &txn, err));
    enum status status = find_target(&txn, name, options, &held, err);
    if (status == STATUS_OK)
        status = check_type(name, &held, type, err);
    txn_close(&txn);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

/* A scan that is told a label's name looks at no other. One that is left to find the plain name
 * also warns of a REF_energy beside it. check_reading() refuses any other choice. */
static void leave_to_scan(char key[READ_OPTION_BYTES], const char *plain)
{
    if (!strcmp(key, plain))
        memset(key, 0, READ_OPTION_BYTES);
}

enum status append_plan(struct ingest_plan *plan, struct txn *txn, struct ingest_task *task,
                        struct error *err)
{
    struct trajectory held;
    if (task->type.kind == KIND_MODEL)
        return refuse_model(err);
    enum status status = find_target(txn, task->name, task->options, &held, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    TRY(check_type(task->name, &held, task->type, err));
    struct ingest_options *options = arena_alloc(&plan->arena, sizeof *options);
    if (!options)
        return error_no_memory(err);
    *options = (struct ingest_options){.read = held.reading.options};
    /* A scan keeps DIALECT_PLAIN for an upload that has nothing of the kind itself. */
    if (held.finds_dialect && held.reading.options.dialect != DIALECT_PLAIN)
        options->read.dialect = DIALECT_AUTO;
    leave_to_scan(options->read.energy_key, "energy");
    leave_to_scan(options->read.forces_key, "forces");
    leave_to_scan(options->read.stress_key, "stress");
    ingest_options_update(options, task->options);
    task->options = options;
    task->is_append = true;
    return STATUS_OK;
}

/* Of the faults in a text whose frames were all found, only this one has no line. */
void append_explain(const struct ingest_task *task, struct error *fault)
{
    if (!task->is_append || fault->status != STATUS_BAD_FILE || fault->line)
        return;
    char *advice = strstr(fault->message, ". Name another");
    if (advice)
        *advice = '\0';
    fault->status = STATUS_CONFLICT;
    error_context(fault, "the upload does not have the labels of \"%s\"", task->name);
}

static enum status check_reading(const struct ingest_task *task, const struct trajectory *held,
                                 struct error *err)
{
    const struct trajectory *staged = task->trajectory;
    TRY(compare_options(task->name, &held->reading.options, &staged->reading.options, UINT32_MAX,
                        err));
    if (!read_options_equal(&held->reading.options, &staged->reading.options))
        return error_set(err, STATUS_CONFLICT,
                         "the frames of \"%s\" are of another dialect or kind of file than this "
                         "upload; choose another name",
                         task->name);
    if (held->frames + staged->frames > TRAJECTORY_MAX_FRAMES)
        return error_set(err, STATUS_TOO_LARGE, "a trajectory has fewer than 2^32 frames");
    return STATUS_OK;
}

/* What making a joint needs. A zeroed one can be closed. */
struct joiner {
    struct txn catalog;
    struct frame_reader reader;
    struct group_encoder *encoder;
    struct bytes text;
};

static enum status read_group(struct joiner *joiner, const struct trajectory *trajectory,
                              const struct group_ref *ref, struct error *err)
{
    for (uint64_t i = 0; i < ref->frames; i++)
        TRY(frame_reader_text(&joiner->reader, trajectory, ref->first_frame + i, &joiner->text,
                              err));
    return bytes_status(&joiner->text, err);
}

static enum status make_joint(struct joiner *joiner, struct ingest_plan *plan,
                              struct ingest_task *task, struct append_joint *joint,
                              struct error *err)
{
    const struct trajectory *staged = task->trajectory;
    struct bytes *text = &joiner->text;
    struct trajectory held;
    struct group_ref last, first;
    struct encoded_group group;
    uint64_t last_bytes, first_bytes = 0;
    TRY(append_decide(&joiner->catalog, task, err));
    TRY(trajectory_find(&joiner->catalog, view_of(task->name), &held, err));
    TRY(check_reading(task, &held, err));
    TRY(trajectory_group_of_frame(&joiner->catalog, &held, held.frames - 1, &last, err));
    TRY(trajectory_group_of_frame(&joiner->catalog, staged, 0, &first, err));
    TRY(read_group(joiner, &held, &last, err));
    if (text->data[text->size - 1] != '\n')
        bytes_put_char(text, '\n');
    if (last.frames + first.frames <= GROUP_MAX_FRAMES && text->size < GROUP_FULL_BYTES &&
        (first.frames == 1 || text->size + first.bytes < GROUP_FULL_BYTES)) {
        joint->staged_frames = first.frames;
        TRY(read_group(joiner, staged, &first, err));
    }
    frame_reader_close(&joiner->reader);
    char *padding = bytes_reserve(text, GROUP_TEXT_PADDING);
    if (!padding)
        return error_no_memory(err);
    memset(padding, 0, GROUP_TEXT_PADDING);
    TRY(group_encoder_open(&joiner->encoder, err));
    enum status status =
        group_encode(joiner->encoder, &held.reading, bytes_view(text), 1, &group, err);
    if (status == STATUS_BAD_FILE ||
        (status == STATUS_OK &&
         (group.text_bytes != text->size || group.frames != last.frames + joint->staged_frames)))
        return error_set(err, STATUS_CONFLICT,
                         "the upload's first lines would read as part of the last frame of \"%s\"",
                         task->name);
    TRY(status);
    TRY(shard_group_check(plan->store, last.key, &last_bytes, err));
    if (joint->staged_frames)
        TRY(shard_group_check(plan->store, first.key, &first_bytes, err));
    joint->stored_bytes =
        held.stored_bytes + staged->stored_bytes + group.stored.size - last_bytes - first_bytes;
    joint->ref =
        (struct group_ref){group.key, last.first_frame, group.frames, last.offset, text->size};
    joint->columns = (struct view){arena_copy(&plan->arena, group.columns), group.columns.size};
    if (!joint->columns.data)
        return error_no_memory(err);
    if (hash_equals(group.key, last.key))
        return STATUS_OK;
    return shard_group_put(plan->store, group.key, group.stored, err);
}

enum status append_prepare(struct ingest_plan *plan, struct ingest_task *task, struct error *err)
{
    struct joiner joiner = {.reader = {.store = plan->store, .catalog = &joiner.catalog}};
    task->joint = arena_array(&plan->arena, 1, sizeof *task->joint);
    if (!task->joint)
        return error_no_memory(err);
    TRY(txn_read(plan->store->catalog, &joiner.catalog, err));
    enum status status = make_joint(&joiner, plan, task, task->joint, err);
    group_encoder_close(joiner.encoder);
    bytes_close(&joiner.text);
    frame_reader_close(&joiner.reader);
    txn_close(&joiner.catalog);
    return status;
}

/* The job has the store's lock, so the name can have gone, but not have gone to another. */
enum status append_decide(struct txn *txn, const struct ingest_task *task, struct error *err)
{
    struct trajectory held;
    enum status status = trajectory_find(txn, view_of(task->name), &held, err);
    if (status != STATUS_NOT_FOUND)
        return status;
    return error_set(err, STATUS_CONFLICT, "\"%s\" was deleted while the upload was read",
                     task->name);
}

static enum status set_version(struct txn *txn, struct trajectory *trajectory, struct error *err)
{
    struct hash content = {0};
    struct group_ref ref;
    for (uint64_t frame = 0; frame < trajectory->frames; frame += ref.frames) {
        TRY(trajectory_group_of_frame(txn, trajectory, frame, &ref, err));
        text_version_add_group(&content, &ref);
    }
    text_version_add_ends(&content, trajectory->head, trajectory->tail);
    return text_version_of(content, &trajectory->reading, &trajectory->version, err);
}

/* What joining needs memory for. */
struct joint_texts {
    struct bytes before, after; /* of the last stored frame */
    struct bytes warnings;
};

/* Puts the joint in the place of the last stored group. */
static enum status put_joint(const struct store *store, struct txn *txn,
                             const struct ingest_task *task, const struct trajectory *held,
                             struct group_target *target, struct joint_texts *texts,
                             struct error *err)
{
    struct frame_place place = {held->id, held->frames - 1};
    TRY(regroup_frame_text(store, txn, held, place.frame, &texts->before, err));
    TRY(regroup_remove(txn, held, target->frame, err));
    TRY(regroup_add(txn, task->joint->ref, task->joint->columns, target, err));
    TRY(regroup_frame_text(store, txn, held, place.frame, &texts->after, err));
    return frame_end_keep(txn, place, task->trajectory->id, bytes_view(&texts->before),
                          bytes_view(&texts->after), err);
}

/* The upload's byte-order mark and the blank lines after the stored frames are left out. */
static enum status join(const struct store *store, struct txn *txn, struct ingest_task *task,
                        struct joint_texts *texts, struct error *err)
{
    struct trajectory held, *staged = task->trajectory;
    const struct append_joint *joint = task->joint;
    struct bytes *warnings = &texts->warnings;
    TRY(trajectory_find(txn, view_of(task->name), &held, err));
    struct group_target target = {held.id, joint->ref.first_frame, joint->ref.offset,
                                  held.frames - 1};
    TRY(growth_add_step(txn, &held, staged->id, err));
    TRY(put_joint(store, txn, task, &held, &target, texts, err));
    TRY(regroup_copy(txn, staged, joint->staged_frames, staged->frames, &target, err));

    /* Found again, since the writes may have moved what it views. */
    TRY(trajectory_find(txn, view_of(task->name), &held, err));
    bytes_put_view(warnings, held.warnings);
    struct view added = staged->warnings;
    for (const char *message; (message = warnings_next(&added));)
        warnings_add(warnings, "%s", message);
    TRY(bytes_status(warnings, err));
    held.warnings = bytes_view(warnings);
    held.last_step = staged->id;
    held.frames = target.frame;
    held.tail = staged->tail;
    held.bytes = target.offset + held.tail.size;
    held.stored_bytes = joint->stored_bytes;
    TRY(set_version(txn, &held, err));
    staged->version = held.version;
    task->has_grown = true;
    return trajectory_publish(txn, &held, err);
}

enum status append_publish(const struct store *store, struct txn *txn, struct ingest_task *task,
                           struct error *err)
{
    struct joint_texts texts = {0};
    enum status status = join(store, txn, task, &texts, err);
    bytes_close(&texts.before);
    bytes_close(&texts.after);
    bytes_close(&texts.warnings);
    return status;
}
