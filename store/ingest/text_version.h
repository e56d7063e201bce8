/* The hash of a trajectory's text, and its version, both from the keys of its groups. */
#pragma once

#include "store/frames/catalog/trajectory.h"

/* Groups may be added in any order, starting from a zeroed `content`. */
void text_version_add_group(struct hash *content, const struct group_ref *ref);
void text_version_add_ends(struct hash *content, struct view head, struct view tail);

/* Adds all that was added to `other`. */
void text_version_add_all(struct hash *content, struct hash other);

enum status text_version_of(struct hash content, const struct read_settings *reading,
                            struct hash *version, struct error *err);
