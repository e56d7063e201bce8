/* The files of one job, and what becomes of each. */
#pragma once

#include "store/detect/scan_formats.h"
#include "store/frames/catalog/trajectory.h"
#include "store/ingest/spec_index.h"
#include "store/records/skipped.h"
#include "store/records/source.h"
#include "store/tensors/registry/model_reader.h"

/* Where a file goes on after the groups that it still starts with; see grown_file.h. */
struct resume_point {
    uint32_t id; /* that those are stored under */
    uint64_t frame;
    uint64_t offset;
    uint64_t lines; /* before it */
    uint64_t groups;
    uint64_t stored_bytes;
    struct hash content;
    /* Of the stored trajectory. */
    struct read_settings reading;
    struct view head;
    struct view warnings;
};

struct task_shard {
    const char *path;
    struct stamp stamp; /* zeros if it cannot be opened */
};

/* One file, or an index with its shards. All that it points to is in the plan's arena. */
struct ingest_task {
    struct data_place place; /* an upload has no folder, and "" as its relative path */
    struct file_type type;
    bool is_named;   /* outright, and not found in a folder */
    bool is_skipped; /* in favour of another; see scan_filter.h */
    struct stamp stamp;
    struct task_shard *shards; /* of an index, in byte order of their paths */
    size_t shard_count;

    /* Hashes over the file and its shards. */
    uint64_t fingerprint;         /* of sizes, both times, and where their links lead */
    uint64_t data_fingerprint;    /* of sizes and modification times, which a copy can keep */
    uint64_t format1_fingerprint; /* of whole stamps, as a record of format 1 has it */

    const struct source *moved_from; /* its record from before its data folder moved, or NULL */
    const struct source *deleted;    /* it is not to show if its text is this record's; or NULL */
    bool stays_deleted;              /* its text turned out to be that */
    bool may_have_grown; /* its file is longer than it was, and is to be read as it was */
    const struct resume_point *resume; /* NULL if all of it must be parsed */
    bool is_append;                    /* to a trajectory that exists; see append.h */
    struct append_joint *joint;
    bool has_grown; /* it is published under the id that its name had */
    const char *name;
    bool allow_partial_tail;              /* by its options, or since the job is a scan */
    const struct ingest_options *options; /* the remembered ones, updated by the spec's */

    enum file_status status; /* FILE_INGESTED until it turns out otherwise */
    bool is_read;            /* false if the catalog shows it to be unchanged */
    bool was_reached;        /* its fingerprint is that of its files, and of no failure */
    bool should_retry;       /* it failed through no fault of its own, so a scan tries it again */
    bool is_held_back;       /* it failed only since another file of an atomic job did */
    bool is_conflict;        /* it failed for what the store holds */
    uint64_t line;
    const char *error;
    struct view warnings; /* about its content */
    const char *notice;   /* a warning about its name or place, or NULL */
    uint64_t items;
    uint64_t groups;
    uint64_t groups_new;

    /* What is in the catalog for it, under an id that no name points to yet. */
    struct staged_model model;
    struct trajectory *trajectory;
    struct hash content; /* of the trajectory's text, or of an uploaded model's file */
};

/* A remembered file that is gone, or that no longer counts as a model. */
struct lost_file {
    const char *path;
    const char *relative;
};

/* A change to the record of a file that need not be read. */
struct source_note {
    const struct ingest_task *task;
    const char *path;      /* of the record, which is the task's unless its folder has moved */
    uint64_t fingerprint;  /* that the record had; if it has another, an ingest came between */
    const char *waits_for; /* NULL unless it is a checkpoint that is being written */
};

/* Raw regions whose data folder has moved, or has come back. */
struct regions_note {
    const char *name;
    uint32_t id;
    const char *waits_for; /* "" for nothing */
};

struct ingest_plan {
    struct arena arena;
    const struct store *store;
    const struct job_spec *spec;
    struct spec_index spec_index;
    char formats[SCAN_FORMATS_BYTES];
    struct skipped_files skipped;
    struct bytes task_array;    /* struct ingest_task */
    struct bytes lost_array;    /* struct lost_file, sorted by path */
    struct bytes note_array;    /* struct source_note */
    struct bytes regions_array; /* struct regions_note */
    bool wants_rescan;          /* a checkpoint will be taken if a further scan finds it the same */
    struct bytes shard_array;   /* the paths that the indexes name, sorted */
};

static inline struct ingest_task *ingest_plan_tasks(const struct ingest_plan *plan, size_t *count)
{
    *count = plan->task_array.size / sizeof(struct ingest_task);
    return (struct ingest_task *)plan->task_array.data;
}

static inline struct lost_file *ingest_plan_lost_files(const struct ingest_plan *plan,
                                                       size_t *count)
{
    *count = plan->lost_array.size / sizeof(struct lost_file);
    return (struct lost_file *)plan->lost_array.data;
}

/* Whether the task's files are as they were when they were last tried. */
static inline bool ingest_task_is_as_recorded(const struct ingest_task *task,
                                              const struct source *source)
{
    return source->fingerprint && !source->waiting_fingerprint &&
           (source->fingerprint == task->fingerprint ||
            source->fingerprint == task->format1_fingerprint);
}

/* Starts an empty plan, which borrows `store` and `spec` and must not move. */
void ingest_plan_init(struct ingest_plan *plan, const struct store *store,
                      const struct job_spec *spec);
void ingest_plan_close(struct ingest_plan *plan);

/* The bounds for opening a task's file: NULL for an upload. */
const struct data_folders *ingest_plan_folders(const struct ingest_plan *plan);

/* Fails one task with `cause`, unless it has failed on an earlier line. A cause that is no fault
 * of the file's, such as a full disk, is returned instead, to end the job. `cause` may be `err`. */
enum status ingest_plan_fail(struct ingest_plan *plan, struct ingest_task *task,
                             const struct error *cause, struct error *err);

/* Call the first once all indexes are found. The second then tells whether one of them names this
 * absolute path. */
void ingest_plan_sort_shards(struct ingest_plan *plan);
bool ingest_plan_has_shard(const struct ingest_plan *plan, const char *path);

/* Call the first once all lost files are listed. The second then tells whether this is one. */
void ingest_plan_sort_lost(struct ingest_plan *plan);
bool ingest_plan_lists_as_lost(const struct ingest_plan *plan, const char *path);

/* Adds a note about `source`, with a copy of the task that found its file. */
enum status ingest_plan_note(struct ingest_plan *plan, const struct ingest_task *task,
                             const struct source *source, const char *waits_for, struct error *err);

/* Whether a file is known not to exist. One in a folder that cannot be read is not gone. */
bool ingest_file_is_gone(const char *path);

/* Whether the file behind an entry is gone, or is a model's that has become a shard or an old
 * snapshot. */
bool ingest_plan_has_lost(const struct ingest_plan *plan, enum file_kind kind, const char *path);
