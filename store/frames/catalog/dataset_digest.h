/* A dataset's digest is the hash of a sum, with a term for each frame that covers its text, its
 * reading and its index. So it depends on the order, and yet can be taken group by group. Users
 * publish digests, so this must never change. */
#pragma once

#include "store/frames/catalog/trajectory.h"
#include "store/frames/codec/columns.h"

enum { DIGEST_LABELS = 3 };

/* A zeroed one is empty. */
struct dataset_digest {
    unsigned __int128 sum;
    uint32_t id; /* of the last trajectory */
    /* Hashes of its reading, by the set of labels that a frame has, and a bit for each known. */
    struct hash readings[1 << DIGEST_LABELS];
    unsigned known;
};

/* Adds the frames of `mask`, at their `group->indexes`. */
enum status dataset_digest_add(struct dataset_digest *digest, const struct trajectory *trajectory,
                               const struct column_group *group, uint64_t mask, struct error *err);

struct hash dataset_digest_finish(const struct dataset_digest *digest);
