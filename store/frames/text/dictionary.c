/* Keeps a dictionary's words end to end, and finds them through a hash table. */
#include "store/frames/text/dictionary.h"

#include "base/hash.h"

enum { FIRST_SLOTS = 64 };

void dictionary_close(struct dictionary *words)
{
    bytes_close(&words->text);
    bytes_close(&words->ends);
    bytes_close(&words->slots);
    *words = (struct dictionary){0};
}

void dictionary_clear(struct dictionary *words)
{
    bool was_hashed = words->slots.size || words->slots.failed; /* a decoded one is not */
    bytes_clear(&words->text);
    bytes_clear(&words->ends);
    bytes_clear(&words->slots);
    words->clearings++;
    if (was_hashed)
        memset(words->recent, 0, sizeof words->recent);
}

static bool has_failed(const struct dictionary *words)
{
    return words->text.failed || words->ends.failed || words->slots.failed;
}

enum status dictionary_status(const struct dictionary *words, struct error *err)
{
    return has_failed(words) ? error_no_memory(err) : STATUS_OK;
}

static uint32_t count_of(const struct dictionary *words)
{
    return (uint32_t)(words->ends.size / sizeof(uint32_t));
}

struct view dictionary_get(const struct dictionary *words, uint64_t number)
{
    if (number >= count_of(words) || !words->text.size || has_failed(words))
        return view_of("");
    const uint32_t *ends = (const uint32_t *)words->ends.data;
    uint32_t start = number ? ends[number - 1] : 0;
    return (struct view){words->text.data + start, ends[number] - start};
}

/* The slot that holds `word`, or the empty one where it belongs. */
static uint32_t *find_slot(const struct dictionary *words, struct view word)
{
    uint32_t *slots = (uint32_t *)words->slots.data;
    size_t mask = words->slots.size / sizeof *slots - 1;
    size_t at = hash_64(word, 0) & mask;
    while (slots[at] && view_compare(dictionary_get(words, slots[at] - 1), word))
        at = (at + 1) & mask;
    return &slots[at];
}

static void grow_slots(struct dictionary *words)
{
    size_t size = words->slots.size ? 4 * words->slots.size : FIRST_SLOTS * sizeof(uint32_t);
    words->slots.size = 0;
    if (!bytes_reserve(&words->slots, size))
        return;
    memset(words->slots.data, 0, size);
    words->slots.size = size;
    for (uint32_t number = 0; number < count_of(words); number++)
        *find_slot(words, dictionary_get(words, number)) = number + 1;
}

uint32_t dictionary_find_or_add(struct dictionary *words, struct view word)
{
    if (2 * words->ends.size >= words->slots.size)
        grow_slots(words);
    if (has_failed(words))
        return 0;
    uint32_t *slot = find_slot(words, word);
    if (!*slot) {
        *slot = count_of(words) + 1;
        bytes_put_view(&words->text, word);
        uint32_t end = (uint32_t)words->text.size;
        bytes_put(&words->ends, &end, sizeof end);
    }
    return *slot - 1;
}

void dictionary_encode(const struct dictionary *words, struct bytes *out)
{
    bytes_put_varint(out, count_of(words));
    for (uint32_t number = 0; number < count_of(words); number++)
        bytes_put_varint(out, dictionary_get(words, number).size);
    bytes_put_view(out, bytes_view(&words->text));
}

void dictionary_decode(struct reader *in, struct dictionary *words)
{
    dictionary_clear(words);
    uint32_t end = 0;
    for (uint64_t left = reader_varint(in); left && !in->failed; left--) {
        if (__builtin_add_overflow(end, reader_varint(in), &end))
            in->failed = true;
        bytes_put(&words->ends, &end, sizeof end);
    }
    bytes_put_view(&words->text, reader_take(in, end));
    if (in->failed)
        dictionary_clear(words);
}
