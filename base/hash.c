/* Hashes from libxxhash, and their hex form. */
#include "base/hash.h"

#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

struct hash hash_of(struct view data)
{
    XXH128_canonical_t canonical;
    struct hash hash;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(data.data, data.size));
    memcpy(hash.bytes, canonical.digest, sizeof hash.bytes);
    return hash;
}

uint64_t hash_64(struct view data, uint64_t seed)
{
    return XXH3_64bits_withSeed(data.data, data.size, seed);
}

struct hash hash_join(struct hash first, struct hash second)
{
    struct hash both[] = {first, second};
    return hash_of((struct view){(const char *)both, sizeof both});
}

void hash_to_hex(struct hash hash, char hex[HASH_HEX_SIZE])
{
    static const char DIGITS[] = "0123456789abcdef";
    for (size_t i = 0; i < sizeof hash.bytes; i++) {
        hex[2 * i] = DIGITS[(unsigned char)hash.bytes[i] >> 4];
        hex[2 * i + 1] = DIGITS[hash.bytes[i] & 15];
    }
    hex[HASH_HEX_SIZE - 1] = '\0';
}

int hex_digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int letter = digit | 0x20;
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

bool hash_from_hex(struct view hex, struct hash *hash)
{
    if (hex.size != HASH_HEX_SIZE - 1)
        return false;
    for (size_t i = 0; i < sizeof hash->bytes; i++) {
        int high = hex_digit_value(hex.data[2 * i]), low = hex_digit_value(hex.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        hash->bytes[i] = (char)(high << 4 | low);
    }
    return true;
}
