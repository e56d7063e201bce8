/* Turns values into keys that sort as integers, and sorts frames by them. */
#include "store/frames/select/ranking.h"

#include <math.h>
#include <stdlib.h>

enum { DIGIT_BITS = 8, BUCKETS = 1 << DIGIT_BITS, FEW_ENTRIES = 48 };

typedef uint16_t text_size_t;

struct rank_value rank_of_number(double number, bool descending)
{
    uint64_t bits;
    if (isnan(number))
        return (struct rank_value){RANK_ABSENT};
    number = (descending ? -number : number) + 0.0; /* makes -0 into 0 */
    memcpy(&bits, &number, sizeof bits);
    return (struct rank_value){bits >> 63 ? ~bits : bits | (uint64_t)1 << 63};
}

struct rank_value rank_of_text(struct view text)
{
    text.size = text.size < RANK_TEXT_BYTES ? text.size : RANK_TEXT_BYTES;
    return (struct rank_value){RANK_TEXT, text};
}

int rank_compare(struct rank_value a, struct rank_value b, bool descending)
{
    if (a.key != RANK_TEXT || b.key != RANK_TEXT)
        return (a.key > b.key) - (a.key < b.key);
    return descending ? view_compare(b.text, a.text) : view_compare(a.text, b.text);
}

void ranking_close(struct ranking *ranking)
{
    bytes_close(&ranking->entries);
    bytes_close(&ranking->texts);
}

struct rank_value ranking_value(const struct ranking *ranking, const struct ranked *entry)
{
    text_size_t size;
    if (entry->key < RANK_TEXT || entry->key == RANK_ABSENT)
        return (struct rank_value){entry->key};
    const char *at = ranking->texts.data + (entry->key - RANK_TEXT);
    memcpy(&size, at, sizeof size);
    return (struct rank_value){RANK_TEXT, {at + sizeof size, size}};
}

/* The key of a value. Neighbours often have the same text, and then they share it. */
static uint64_t keep_value(struct ranking *ranking, struct rank_value value)
{
    struct bytes *texts = &ranking->texts;
    if (value.key != RANK_TEXT || texts->failed)
        return value.key;
    struct ranked last = {ranking->last_text_key};
    if (!texts->size || !view_equals(ranking_value(ranking, &last).text, value.text)) {
        ranking->last_text_key = RANK_TEXT + texts->size;
        bytes_put(texts, &(text_size_t){(text_size_t)value.text.size}, sizeof(text_size_t));
        bytes_put_view(texts, value.text);
    }
    return ranking->last_text_key;
}

void ranking_add(struct ranking *ranking, struct rank_value value, uint32_t trajectory,
                 uint32_t frame)
{
    struct ranked entry = {keep_value(ranking, value), trajectory, frame};
    bytes_put(&ranking->entries, &entry, sizeof entry);
}

static uint64_t place_of(const struct ranked *entry)
{
    return (uint64_t)entry->trajectory << 32 | entry->frame;
}

static bool precedes(const struct ranked *a, const struct ranked *b)
{
    return a->key != b->key ? a->key < b->key : place_of(a) < place_of(b);
}

static void insertion_sort(struct ranked *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct ranked entry = entries[i];
        size_t at = i;
        for (; at && precedes(&entry, &entries[at - 1]); at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

/* The highest bits in which some entries differ. */
struct radix_digit {
    bool of_key;
    int shift;
};

/* False if they are in order already. */
static bool choose_digit(const struct ranked *entries, size_t count, struct radix_digit *digit)
{
    uint64_t keys = 0, places = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        keys |= entries[i].key ^ entries[0].key;
        places |= place_of(&entries[i]) ^ place_of(&entries[0]);
        is_sorted = is_sorted && precedes(&entries[i - 1], &entries[i]);
    }
    int bits = 64 - __builtin_clzll((keys ? keys : places) | 1);
    *digit = (struct radix_digit){keys != 0, bits > DIGIT_BITS ? bits - DIGIT_BITS : 0};
    return !is_sorted && (keys || places);
}

static size_t bucket_of(const struct ranked *entry, struct radix_digit digit)
{
    return (digit.of_key ? entry->key : place_of(entry)) >> digit.shift & (BUCKETS - 1);
}

/* In place, where qsort() would take as much memory again and several times as long. */
static void radix_sort(struct ranked *entries, size_t count)
{
    struct radix_digit digit;
    if (count <= FEW_ENTRIES) {
        insertion_sort(entries, count);
        return;
    }
    if (!choose_digit(entries, count, &digit))
        return;
    size_t next[BUCKETS], ends[BUCKETS] = {0};
    for (size_t i = 0; i < count; i++)
        ends[bucket_of(&entries[i], digit)]++;
    for (size_t bucket = 0, start = 0; bucket < BUCKETS; start = ends[bucket++]) {
        next[bucket] = start;
        ends[bucket] += start;
    }
    for (size_t bucket = 0, start = 0; bucket < BUCKETS; start = ends[bucket++]) {
        while (next[bucket] < ends[bucket]) {
            struct ranked entry = entries[next[bucket]];
            for (size_t home; (home = bucket_of(&entry, digit)) != bucket;) {
                struct ranked displaced = entries[next[home]];
                entries[next[home]++] = entry;
                entry = displaced;
            }
            entries[next[bucket]++] = entry;
        }
        radix_sort(entries + start, ends[bucket] - start);
    }
}

static int compare_entries(const void *left, const void *right, void *state)
{
    const struct ranking *ranking = state;
    int order = rank_compare(ranking_value(ranking, left), ranking_value(ranking, right),
                             ranking->descending);
    return order ? order : (place_of(left) > place_of(right)) - (place_of(left) < place_of(right));
}

/* Stores the texts anew, in order and once each, and returns how many entries fit. */
static size_t repack_texts(struct ranking *ranking, size_t most_bytes)
{
    struct ranking old = *ranking;
    size_t count = 0;
    ranking->texts = (struct bytes){0};
    do {
        struct ranked *entry = ranking_at(ranking, count++);
        entry->key = keep_value(ranking, ranking_value(&old, entry));
    } while (count < ranking_count(ranking) &&
             count * sizeof(struct ranked) + ranking->texts.size < most_bytes);
    bytes_close(&old.texts);
    return count;
}

enum status ranking_sort(struct ranking *ranking, size_t most_bytes, struct error *err)
{
    size_t count = ranking_count(ranking), most = most_bytes / sizeof(struct ranked) + 1;
    TRY(bytes_status(&ranking->entries, err));
    TRY(bytes_status(&ranking->texts, err));
    if (ranking->texts.size) {
        qsort_r(ranking->entries.data, count, sizeof(struct ranked), compare_entries, ranking);
        most = repack_texts(ranking, most_bytes);
    } else if (count) {
        radix_sort(ranking_at(ranking, 0), count);
    }
    ranking->entries.size = (count < most ? count : most) * sizeof(struct ranked);
    return bytes_status(&ranking->texts, err);
}

enum status ranking_cut(struct ranking *ranking, size_t first, size_t count, struct error *err)
{
    ranking->entries.size = count * sizeof(struct ranked);
    memmove(ranking->entries.data, ranking_at(ranking, first), ranking->entries.size);
    if (ranking->texts.size)
        repack_texts(ranking, SIZE_MAX);
    return bytes_status(&ranking->texts, err);
}
