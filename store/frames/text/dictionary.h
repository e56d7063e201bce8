/* A dictionary: short texts, each kept once and known by its number. */
#pragma once

#include "base/bytes.h"

/* Owns its memory; a zeroed one is empty. Like `struct bytes`, it notes a failure to grow, and
 * whoever fills it checks once, with dictionary_status(). */
struct dictionary {
    struct bytes text;  /* the words, end to end */
    struct bytes ends;  /* a uint32_t for each word */
    struct bytes slots; /* a hash table of uint32_t, each a word's number plus one */
    uint64_t clearings; /* while this stays, so does each word's number */
    /* Symbols, tabs and line endings come once for each row, and are found here first. */
    struct {
        uint32_t spelling; /* up to three bytes and their count; 0 if unused */
        uint32_t number;
    } recent[256];
};

void dictionary_close(struct dictionary *words);
void dictionary_clear(struct dictionary *words);
enum status dictionary_status(const struct dictionary *words, struct error *err);

/* The slow part of dictionary_add(). */
uint32_t dictionary_find_or_add(struct dictionary *words, struct view word);

/* The number of `word`, which is copied if it is new. Numbers count from 0 in order of arrival. */
static inline uint32_t dictionary_add(struct dictionary *words, struct view word)
{
    if (!word.size || word.size > 3)
        return dictionary_find_or_add(words, word);
    const unsigned char *bytes = (const unsigned char *)word.data;
    uint32_t spelling = (uint32_t)(word.size << 24 | bytes[0] << 16 | bytes[word.size / 2] << 8 |
                                   bytes[word.size - 1]);
    size_t at = spelling * 0x9E3779B1U >> 24;
    if (words->recent[at].spelling != spelling) {
        words->recent[at].spelling = spelling;
        words->recent[at].number = dictionary_find_or_add(words, word);
    }
    return words->recent[at].number;
}

/* Valid until the next change. A number that no word has gives an empty view. */
struct view dictionary_get(const struct dictionary *words, uint64_t number);

/* The stored form. A decoded dictionary is for dictionary_get() only, until it is cleared. */
void dictionary_encode(const struct dictionary *words, struct bytes *out);
void dictionary_decode(struct reader *in, struct dictionary *words);
