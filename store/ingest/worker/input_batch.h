/* A batch: some of a job's trajectories, as every rank knows them. A job is worked through batch
 * by batch, so that a rank's memory does not grow with the number of files. */
#pragma once

#include "store/frames/formats/frame_scan.h"
#include "store/ingest/ingest_plan.h"
#include "store/ingest/worker/comm.h"

/* What each rank has for the length of a job. */
struct worker {
    struct comm comm;
    struct job_spec spec;
    const struct store *store; /* NULL on a rank away from the store's host */
    uint64_t frame_budget;     /* the most bytes of text in a frame */
};

struct input_file {
    const char *path;
    const char *name; /* of its trajectory */
    uint64_t size;    /* of the file, when the job was planned */
    bool is_packed;   /* compressed or imported: by its name, and after the scan by its bytes */
    bool allow_partial_tail;
    struct read_settings reading; /* as asked for, and after the scan as settled */
    struct resume_point resume;   /* as far as a scan needs it; its frame is 0 if there is none */

    bool is_scanned;
    bool is_resumed; /* it has no pieces before that point */
    uint64_t text_size;
    struct view head;
    struct view tail;
    struct view warnings;
    struct view pieces; /* unaligned struct text_piece */
    uint64_t frames;

    struct error *fault; /* the one on the lowest line so far, or NULL */
};

/* A zeroed one is empty. */
struct input_batch {
    struct arena arena;
    struct bytes listing;  /* what `inputs` view */
    struct bytes outlines; /* likewise */
    struct input_file *inputs;
    size_t count;
};

void input_batch_close(struct input_batch *batch);

/* Adds a task to the listing that the leader sends. */
void input_batch_list(const struct ingest_task *task, bool is_packed, struct bytes *listing);

/* Collective. Gives every rank the leader's listing; the others pass an empty one. */
enum status input_batch_broadcast(const struct worker *worker, const struct bytes *listing,
                                  struct input_batch *batch, struct error *err);

/* Whether only ranks on the store's host can read the text, since it lies in the store. */
bool input_batch_is_local_only(const struct worker *worker, const struct input_file *input);

/* Without its descriptor. */
struct frame_scan_request input_batch_scan_request(const struct worker *worker,
                                                   const struct input_file *input);

/* Where the inflated text of a compressed input lies. */
enum status input_batch_inflated_path(const struct worker *worker, size_t index,
                                      char path[PATH_MAX], struct error *err);

/* Opens an input's file, or its inflated text. On another host, a failure names that host. */
enum status input_batch_open(const struct worker *worker, const struct input_batch *batch,
                             size_t index, bool inflated, int *fd, struct error *err);

/* Adds a file's fault to those that this rank will share. */
void input_batch_note_fault(size_t index, const struct error *fault, struct bytes *faults);

/* Collective. Gives each input the fault on its lowest line, of those that any rank noted. */
enum status input_batch_merge_faults(const struct worker *worker, const struct bytes *faults,
                                     struct input_batch *batch, struct error *err);
