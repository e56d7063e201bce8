/* The sizes that the scan, the formats and the codec must agree on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FRAME_MAX_BYTES = 256 << 20, FRAME_MAX_ATOMS = 1 << 23 };

/* A frame of this size is never blamed for a lack of memory. */
enum { FRAME_SMALL_BYTES = 4 << 20 };

/* A group is a run of consecutive frames that are stored together. A set of its frames is a mask
 * of 64 bits. */
enum { GROUP_MAX_FRAMES = 64, GROUP_FULL_BYTES = 4 << 20 };

/* Whether a group ends with the frame that has brought it to this size. */
static inline bool group_is_full(size_t frames, uint64_t bytes)
{
    return frames == GROUP_MAX_FRAMES || bytes >= GROUP_FULL_BYTES;
}
