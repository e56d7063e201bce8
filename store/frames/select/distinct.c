/* The set of hashes behind `unique`: a table of a fixed size, with linear probing. */
#include "store/frames/select/distinct.h"

#include <math.h>
#include <stdlib.h>

static struct distinct plan_table(const struct frame_query *query, uint64_t frames)
{
    size_t hash_words = query->unique == UNIQUE_STRUCTURE ? 1 : 2;
    return (struct distinct){query, NULL, hash_words, hash_words + query->keeps_latest,
                             .capacity = frames + frames / 2 + 8};
}

size_t distinct_bytes(const struct frame_query *query, uint64_t frames)
{
    struct distinct seen = plan_table(query, frames);
    return seen.capacity * seen.words * sizeof *seen.slots;
}

enum status distinct_open(struct distinct *seen, const struct frame_query *query, uint64_t frames,
                          size_t most_bytes, struct error *err)
{
    *seen = plan_table(query, frames);
    size_t slot_bytes = seen->words * sizeof *seen->slots;
    if (seen->capacity > most_bytes / slot_bytes)
        seen->capacity = most_bytes / slot_bytes;
    seen->slots = calloc(seen->capacity, slot_bytes);
    return seen->slots ? STATUS_OK : error_no_memory(err);
}

void distinct_close(struct distinct *seen)
{
    free(seen->slots);
    seen->slots = NULL;
}

struct distinct_probe {
    uint64_t words[2]; /* the first is never 0, which marks a free slot */
    size_t slot;
};

/* Lacking the key is a value of its own. The columns do not hold a list's items, so only frames
 * with the same text are known to have the same list. */
static uint64_t hash_value(const struct frame_key *key, const struct column_group *group,
                           const struct frame_key_values *values, size_t frame)
{
    enum { ABSENT, FLAG, TEXT, NUMBER, LIST };
    char buffer[FORMULA_SIZE];
    if (values->texts >> frame & 1)
        return hash_64(frame_key_text(key, group, values, frame, buffer), TEXT);
    if ((values->numbers | values->bools) >> frame & 1) {
        double number = values->number[frame];
        number = isnan(number) ? NAN : number + 0.0; /* makes -0 into 0 */
        return hash_64((struct view){(const char *)&number, sizeof number}, NUMBER);
    }
    if (!(values->others >> frame & 1))
        return ABSENT;
    struct hash text = columns_hash(&group->columns, frame);
    return frame_key_type(key) == KEY_IS_FLAG ? FLAG : hash_64(hash_view(&text), LIST);
}

static void mix_in_key(const struct frame_key *key, const struct column_group *group, uint64_t mask,
                       struct distinct_probe *probes)
{
    struct frame_key_values values;
    frame_key_load(key, group, &values);
    for (; mask; mask &= mask - 1) {
        size_t frame = __builtin_ctzll(mask);
        uint64_t *word = probes[frame].words;
        *word = frame_query_mix(*word) + hash_value(key, group, &values, frame);
    }
}

static void make_probes(const struct distinct *seen, const struct column_group *group,
                        uint64_t mask, struct distinct_probe probes[GROUP_MAX_FRAMES])
{
    for (uint64_t rest = mask; rest; rest &= rest - 1) {
        size_t frame = __builtin_ctzll(rest);
        if (seen->hash_words == 1) {
            probes[frame].words[0] = columns_structure_hash(&group->columns, frame);
        } else {
            struct hash hash = columns_hash(&group->columns, frame);
            memcpy(probes[frame].words, hash.bytes, sizeof hash.bytes);
        }
    }
    for (size_t i = 0; i < seen->query->unique_key_count; i++)
        mix_in_key(&seen->query->unique_keys[i], group, mask, probes);
    /* The slots are far apart, so all are asked for before any is waited for. */
    for (; mask; mask &= mask - 1) {
        struct distinct_probe *probe = &probes[__builtin_ctzll(mask)];
        if (!probe->words[0])
            probe->words[0] = 1;
        probe->slot = (size_t)((unsigned __int128)probe->words[0] * seen->capacity >> 64);
        __builtin_prefetch(seen->slots + probe->slot * seen->words, 1);
    }
}

static uint64_t *find_or_add(struct distinct *seen, const struct distinct_probe *probe)
{
    size_t last = seen->hash_words - 1;
    for (size_t at = probe->slot;; at = at + 1 == seen->capacity ? 0 : at + 1) {
        uint64_t *slot = seen->slots + at * seen->words;
        if (slot[0] == probe->words[0] && slot[last] == probe->words[last])
            return slot;
        if (!slot[0]) {
            slot[0] = probe->words[0];
            slot[last] = probe->words[last];
            seen->count++;
            return slot;
        }
    }
}

static enum status check_room(const struct distinct *seen, struct error *err)
{
    size_t most = seen->capacity / 8 * 7;
    if (seen->count <= most)
        return STATUS_OK;
    return error_set(err, STATUS_TOO_LARGE,
                     "unique has room for %zu different frames, and more match; narrow "
                     "`where`, or raise the server's --selection-bytes",
                     most);
}

enum status distinct_count(struct distinct *seen, const struct column_group *group, uint64_t mask,
                           struct error *err)
{
    struct distinct_probe probes[GROUP_MAX_FRAMES];
    make_probes(seen, group, mask, probes);
    for (; mask; mask &= mask - 1) {
        find_or_add(seen, &probes[__builtin_ctzll(mask)])[seen->hash_words]++;
        TRY(check_room(seen, err));
    }
    return STATUS_OK;
}

enum status distinct_keep(struct distinct *seen, const struct column_group *group, uint64_t *mask,
                          struct error *err)
{
    struct distinct_probe probes[GROUP_MAX_FRAMES];
    make_probes(seen, group, *mask, probes);
    for (uint64_t rest = *mask; rest; rest &= rest - 1) {
        size_t before = seen->count;
        uint64_t *slot = find_or_add(seen, &probes[__builtin_ctzll(rest)]);
        bool is_kept = seen->query->keeps_latest ? !--slot[seen->hash_words] : seen->count > before;
        if (!is_kept)
            *mask &= ~(rest & -rest);
        TRY(check_room(seen, err));
    }
    return STATUS_OK;
}
