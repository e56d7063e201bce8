/* The set of hashes behind `unique`: a table of a fixed size, with linear probing. */
#include "store/frames/select/distinct.h"

#include <stdlib.h>

enum status distinct_open(struct distinct *seen, bool by_structure, uint64_t frames,
                          size_t most_bytes, struct error *err)
{
    *seen = (struct distinct){.words = by_structure ? 1 : 2, .capacity = frames + frames / 2 + 8};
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

static struct distinct_probe probe_of(const struct distinct *seen, const struct columns *columns,
                                      size_t frame)
{
    struct distinct_probe probe = {{columns_structure_hash(columns, frame)}};
    if (seen->words == 2) {
        struct hash hash = columns_hash(columns, frame);
        memcpy(probe.words, hash.bytes, sizeof probe.words);
    }
    if (!probe.words[0])
        probe.words[0] = 1;
    probe.slot = (size_t)((unsigned __int128)probe.words[0] * seen->capacity >> 64);
    return probe;
}

static bool add(struct distinct *seen, const struct distinct_probe *probe)
{
    size_t last = seen->words - 1;
    for (size_t at = probe->slot;; at = at + 1 == seen->capacity ? 0 : at + 1) {
        uint64_t *slot = seen->slots + at * seen->words;
        if (slot[0] == probe->words[0] && slot[last] == probe->words[last])
            return false;
        if (!slot[0]) {
            slot[0] = probe->words[0];
            slot[last] = probe->words[last];
            seen->count++;
            return true;
        }
    }
}

enum status distinct_keep(struct distinct *seen, const struct columns *columns, uint64_t *mask,
                          struct error *err)
{
    struct distinct_probe probes[GROUP_MAX_FRAMES];
    size_t most = seen->capacity / 8 * 7;
    /* The slots are far apart, so all are asked for before any is waited for. */
    for (uint64_t rest = *mask; rest; rest &= rest - 1) {
        struct distinct_probe *probe = &probes[__builtin_ctzll(rest)];
        *probe = probe_of(seen, columns, __builtin_ctzll(rest));
        __builtin_prefetch(seen->slots + probe->slot * seen->words, 1);
    }
    for (uint64_t rest = *mask; rest; rest &= rest - 1) {
        if (!add(seen, &probes[__builtin_ctzll(rest)]))
            *mask &= ~(rest & -rest);
        if (seen->count > most)
            return error_set(err, STATUS_TOO_LARGE,
                             "unique has room for %zu different frames, and more match; narrow "
                             "`where`, or raise the server's --selection-bytes",
                             most);
    }
    return STATUS_OK;
}
