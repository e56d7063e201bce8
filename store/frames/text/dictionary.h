/* A dictionary: short texts, each kept once and known by its number. */
#pragma once

#include "base/bytes.h"

/* Owns its memory; a zeroed one is empty. Like `struct bytes`, it notes a failure to grow, and
 * whoever fills it checks once, with words_status(). */
struct words {
    struct bytes text;  /* the words, end to end */
    struct bytes ends;  /* a uint32_t for each word */
    struct bytes slots; /* a hash table of uint32_t, each a word's number plus one */
    /* Symbols, tabs and line endings come once for each row, and are found here first. */
    struct {
        uint32_t spelling; /* up to three bytes and their count; 0 if unused */
        uint32_t number;
    } recent[64];
};

void words_close(struct words *words);
void words_clear(struct words *words);
enum status words_status(const struct words *words, struct error *err);

/* The number of `word`, which is copied if it is new. Numbers count from 0 in order of arrival. */
uint32_t words_add(struct words *words, struct view word);

/* Valid until the next change. A number that no word has gives an empty view. */
struct view words_get(const struct words *words, uint64_t number);

/* The stored form. A decoded dictionary is for words_get() only, until it is cleared. */
void words_encode(const struct words *words, struct bytes *out);
void words_decode(struct reader *in, struct words *words);
