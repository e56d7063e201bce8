/* A batch: some of a job's trajectories, as every rank knows them. A job is worked through batch
 * by batch, so that a rank's memory does not grow with the number of files. */
#pragma once

#include "store/frames/scan.h"
#include "store/ingest/plan.h"
#include "store/ingest/worker/team.h"

/* What each rank has for the length of a job. */
struct worker {
    struct team team;
    struct order order;
    const struct store *store; /* NULL on a rank away from the store's host */
};

struct input {
    const char *path;
    uint64_t size;  /* of the file, when the job was planned */
    bool is_packed; /* by its name, and after the scan by its bytes */
    bool allow_partial_tail;
    struct reading reading; /* as asked for, and after the scan as settled */

    bool is_scanned;
    uint64_t text_size;
    struct view head;
    struct view tail;
    struct view warnings;
    struct view pieces; /* unaligned struct piece */
    uint64_t frames;

    struct error *fault; /* the one on the lowest line so far, or NULL */
};

/* A zeroed one is empty. */
struct batch {
    struct arena arena;
    struct bytes listing;  /* what `inputs` view */
    struct bytes outlines; /* likewise */
    struct input *inputs;
    size_t count;
};

void batch_close(struct batch *batch);

/* Adds a task to the listing that the leader sends. */
void batch_list(const struct task *task, bool is_packed, struct bytes *listing);

/* Collective. Gives every rank the leader's listing; the others pass an empty one. */
enum status batch_share(const struct worker *worker, const struct bytes *listing,
                        struct batch *batch, struct error *err);

/* Whether only ranks on the store's host can read the text, since it lies in the store. */
bool batch_is_local_only(const struct worker *worker, const struct input *input);

/* Without its descriptor. */
struct scan_request batch_scan_request(const struct input *input);

/* Where the inflated text of a compressed input lies. */
enum status batch_inflated_path(const struct worker *worker, size_t index, char path[PATH_MAX],
                                struct error *err);

/* Opens an input's file, or its inflated text. On another host, a failure names that host. */
enum status batch_open(const struct worker *worker, const struct batch *batch, size_t index,
                       bool inflated, int *fd, struct error *err);

/* Adds a file's fault to those that this rank will share. */
void batch_note_fault(size_t index, const struct error *fault, struct bytes *faults);

/* Collective. Gives each input the fault on its lowest line, of those that any rank noted. */
enum status batch_share_faults(const struct worker *worker, const struct bytes *faults,
                               struct batch *batch, struct error *err);
