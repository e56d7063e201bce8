/* Trajectories in the catalog: a name, and under its id the groups that make up the text. */
#pragma once

#include "store/core/store.h"
#include "store/frames/read_options.h"

#define TRAJECTORY_MAX_FRAMES UINT32_MAX

/* When read from the catalog, it views the transaction. */
struct trajectory {
    struct view name;
    uint32_t id;         /* grows in order of ingest; a replaced trajectory gets a new one */
    struct hash version; /* of the text and the way it is read */
    struct read_settings reading;
    uint64_t frames;
    uint64_t bytes; /* of the text, head and tail included */
    uint64_t stored_bytes;
    bool missing;         /* its file is gone */
    const char *path;     /* absolute; "" for an upload */
    const char *source;   /* the relative path that users see; "" for an upload */
    struct view head;     /* the text before the first group */
    struct view tail;     /* and after the last */
    struct view warnings; /* see store/core/warnings.h */
    uint32_t last_step;   /* see growth.h; 0 if it has never grown */
    uint32_t first_id;  /* the id that its name had before all replacements; 0 if there were none */
    bool finds_dialect; /* it was read with dialect=auto */

    /* Not stored. One that is being ingested may have its first groups under another id. */
    uint32_t base_id;
    uint64_t base_frames;
};

/* STATUS_NOT_FOUND if there is none. An id is found only while a name points to it. */
enum status trajectory_find(struct txn *txn, struct view name, struct trajectory *trajectory,
                            struct error *err);
enum status trajectory_find_id(struct txn *txn, uint32_t id, struct trajectory *trajectory,
                               struct error *err);
enum status trajectory_name_of(struct txn *txn, uint32_t id, struct view *name, struct error *err);

/* The same, or else the trajectory as it was when its name left the id. Use it for an id that is
 * kept from sweeps, by a pin or a dataset. */
enum status trajectory_find_kept(struct txn *txn, uint32_t id, struct trajectory *trajectory,
                                 struct error *err);

/* The highest id that a name points to, or 0. */
enum status trajectory_newest_id(struct txn *txn, uint32_t *id, struct error *err);

/* Reads an entry of TABLE_TRAJECTORIES, whose keys are the names. */
enum status trajectory_decode(struct view key, struct view value, struct trajectory *trajectory,
                              struct error *err);

/* Points the name at this id, in place of any other, and keeps `first_id` and `last_step` up to
 * date, unless the step is a new one. `trajectory` may view `txn`. */
enum status trajectory_publish(struct txn *txn, const struct trajectory *trajectory,
                               struct error *err);

/* Removes the name, which must not view `txn`, even if its record is damaged. The trajectory is
 * then retired, as a replaced one is: its record and its groups stay until a sweep. */
enum status trajectory_remove(struct txn *txn, struct view name, struct error *err);

/* One group's place in a trajectory. Plain data. */
struct group_ref {
    struct hash key;
    uint64_t first_frame;
    uint64_t frames;
    uint64_t offset; /* in the trajectory's text */
    uint64_t bytes;
};

/* Reads an entry of TABLE_GROUP_REFS. False if it is cut short. */
bool trajectory_decode_group(struct view key, struct view value, struct group_ref *ref);

/* Readers ignore what is added under an id until it is published. */
enum status trajectory_add_group(struct txn *txn, uint32_t id, const struct group_ref *ref,
                                 struct view columns, struct error *err);

/* Removes the group's place and columns. */
enum status trajectory_remove_group(struct txn *txn, uint32_t id, uint64_t first_frame,
                                    struct error *err);

/* The id that the group of this frame is stored under. */
static inline uint32_t trajectory_id_of_frame(const struct trajectory *trajectory, uint64_t frame)
{
    return frame < trajectory->base_frames ? trajectory->base_id : trajectory->id;
}

/* The group that holds a frame, or a byte of the text between head and tail. The caller has
 * checked the bounds, so a miss is STATUS_DAMAGED. */
enum status trajectory_group_of_frame(struct txn *txn, const struct trajectory *trajectory,
                                      uint64_t frame, struct group_ref *ref, struct error *err);
enum status trajectory_group_of_byte(struct txn *txn, const struct trajectory *trajectory,
                                     uint64_t offset, struct group_ref *ref, struct error *err);

/* The packed columns (see columns.h) of the group that starts at `first_frame`. */
enum status trajectory_columns(struct txn *txn, uint32_t id, uint64_t first_frame,
                               struct view *columns, struct error *err);
