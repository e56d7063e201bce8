/* Whether all that one trajectory, dataset or model needs is in the store, undamaged. */
#pragma once

#include "store/frames/catalog/trajectory.h"

enum check_depth {
    CHECK_CATALOG,   /* its records alone, which a write transaction can check */
    CHECK_CHECKSUMS, /* and its groups' checksums */
    CHECK_TEXT,      /* and that each frame decodes to text with its hash */
};

/* These give STATUS_DAMAGED for the first fault. `store` may be NULL with CHECK_CATALOG. */
enum status entry_check_trajectory(const struct store *store, struct txn *catalog,
                                   const struct trajectory *trajectory, enum check_depth depth,
                                   struct error *err);
enum status entry_check_dataset(const struct store *store, struct txn *catalog, struct view name,
                                struct error *err);
enum status entry_check_model(struct txn *catalog, struct view name, struct error *err);
