/* Frames as they are sorted: by a value, then by trajectory name, then by frame. */
#pragma once

#include "base/bytes.h"

/* Keys below RANK_TEXT are numbers or shuffles. Texts follow them, and then frames with neither. */
#define RANK_TEXT ((uint64_t)0xFFF8 << 48)
#define RANK_ABSENT UINT64_MAX

/* Only this much of a text counts, so that a cursor can hold it. */
enum { RANK_TEXT_BYTES = 512 };

struct rank_value {
    uint64_t key;
    struct view text; /* if the key is RANK_TEXT */
};

struct rank_value rank_of_number(double number, bool descending);
struct rank_value rank_of_text(struct view text);

/* `descending` is for texts, since the key of a number has its direction already. */
int rank_compare(struct rank_value a, struct rank_value b, bool descending);

struct ranked {
    uint64_t key; /* a text's is RANK_TEXT plus its offset */
    uint32_t trajectory;
    uint32_t frame;
};

/* A list of frames. A zeroed one is empty. */
struct ranking {
    bool descending;
    struct bytes entries;
    struct bytes texts;
    uint64_t last_text_key;
};

void ranking_close(struct ranking *ranking);

/* A failure shows in ranking_sort(). */
void ranking_add(struct ranking *ranking, struct rank_value value, uint32_t trajectory,
                 uint32_t frame);

/* Sorts it, and keeps the first entries that fit in `most_bytes`, and at least one. */
enum status ranking_sort(struct ranking *ranking, size_t most_bytes, struct error *err);

/* Keeps `count` entries of a sorted one, which is at least one, from `first` on. */
enum status ranking_cut(struct ranking *ranking, size_t first, size_t count, struct error *err);

struct rank_value ranking_value(const struct ranking *ranking, const struct ranked *entry);

static inline size_t ranking_count(const struct ranking *ranking)
{
    return ranking->entries.size / sizeof(struct ranked);
}

static inline struct ranked *ranking_at(const struct ranking *ranking, size_t index)
{
    return (struct ranked *)ranking->entries.data + index;
}

static inline size_t ranking_bytes(const struct ranking *ranking)
{
    return ranking->entries.size + ranking->texts.size;
}
