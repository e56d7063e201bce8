/* The searchable facts of each frame, packed for each group, so that a list or a selection never
 * opens the group itself. */
#pragma once

#include "base/bytes.h"
#include "base/hash.h"
#include "store/frames/frame.h"

/* Gathers the frames of one group at a time. One thread at a time. */
struct columns_builder;

enum status columns_builder_open(struct columns_builder **builder, struct error *err);
void columns_builder_close(struct columns_builder *builder);

/* Starts a group, forgetting any frames added before. */
void columns_begin(struct columns_builder *builder);

/* Keeps nothing that `frame` views. */
enum status columns_add(struct columns_builder *builder, const struct frame *frame,
                        struct hash hash, struct error *err);

/* `packed` views the builder's memory until its next use. */
enum status columns_finish(struct columns_builder *builder, struct view *packed, struct error *err);
