/* XXH3, with the widest vector instructions that the processor has. */
#pragma once

#include "base/error.h"
#include "base/view.h"

/* XXH3-128 in canonical (big-endian) order, so its hex form is what `xxhsum -H2` prints. */
struct hash {
    char bytes[16];
};

enum { HASH_HEX_SIZE = 33 }; /* with the NUL */

struct hash hash_of(struct view data);
uint64_t hash_64(struct view data, uint64_t seed);

/* What hash_of() gives for the first `size` bytes of a file, which is read a part at a time. */
enum status hash_of_file(int fd, uint64_t size, struct hash *hash, struct error *err);

/* The hash of two hashes, in this order. */
struct hash hash_join(struct hash first, struct hash second);

static inline struct view hash_view(const struct hash *hash)
{
    return (struct view){hash->bytes, sizeof hash->bytes};
}

static inline bool hash_equals(struct hash a, struct hash b)
{
    return !memcmp(a.bytes, b.bytes, sizeof a.bytes);
}

void hash_to_hex(struct hash hash, char hex[HASH_HEX_SIZE]);

/* Takes exactly 32 hex digits, in either case. */
bool hash_from_hex(struct view hex, struct hash *hash);

/* The value of a hex digit, or -1. */
int hex_digit_value(char digit);
