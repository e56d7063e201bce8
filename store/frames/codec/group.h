/* Groups: runs of consecutive frames, stored by column, that give back both text and arrays. */
#pragma once

#include "base/bytes.h"
#include "base/hash.h"
#include "store/frames/frame.h"
#include "store/frames/frame_limits.h"
#include "store/frames/read_options.h"

/* Holds scratch memory and a zstd context. One thread at a time. */
struct group_encoder;

enum status group_encoder_open(struct group_encoder **encoder, struct error *err);
void group_encoder_close(struct group_encoder *encoder);

/* Views the encoder's memory until its next use. */
struct encoded_group {
    struct hash key; /* of its text */
    size_t frames;
    size_t text_bytes;
    uint64_t lines;
    struct view stored;  /* depends on the text and its format alone, never on the options */
    struct view columns; /* see columns.h */
    struct hash frame_hashes[GROUP_MAX_FRAMES];
};

/* Parses, checks and encodes the group that starts `text`, which is a piece (see frame_scan.h) or
 * what is left of one. `first_line` numbers the lines in errors. GROUP_TEXT_PADDING bytes past the
 * end of `text` must be readable; their values do not matter. */
enum { GROUP_TEXT_PADDING = 64 };
enum status group_encode(struct group_encoder *encoder, const struct read_settings *reading,
                         struct view text, uint64_t first_line, struct encoded_group *group,
                         struct error *err);

/* Holds scratch memory, a zstd context, and what it unpacked of the latest group. One thread at a
 * time. It checks each part that it reads, so it may be given unchecked bytes: damage, or a group
 * stored under another key, is STATUS_DAMAGED. */
struct group_decoder;

enum status group_decoder_open(struct group_decoder **decoder, struct error *err);
void group_decoder_close(struct group_decoder *decoder);

/* Turns to a group. `stored` must stay valid until the next group is loaded. */
enum status group_load(struct group_decoder *decoder, struct hash key, struct view stored,
                       struct error *err);

/* What the decoder holds of the loaded group, and the length of one frame's text. The second is not
 * checked, so it only serves to plan memory. */
size_t group_template_bytes(const struct group_decoder *decoder);
uint64_t group_frame_bytes(const struct group_decoder *decoder, size_t index);

/* Appends the original text of one frame of the loaded group. */
enum status group_frame_text(struct group_decoder *decoder, size_t index, struct bytes *text,
                             struct error *err);

/* Decodes one frame without its neighbours. All that `frame` views is in `arena`, or constant. */
enum status group_frame(struct group_decoder *decoder, const struct read_settings *reading,
                        size_t index, struct arena *arena, struct frame *frame, struct error *err);
