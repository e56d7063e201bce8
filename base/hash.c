/* Hashes from libxxhash, and their hex form. */
#include "base/hash.h"

#include "base/file.h"

#include <stdlib.h>

#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

enum { PART_BYTES = 256 << 10 };

static struct hash canonical_form(XXH128_hash_t value)
{
    XXH128_canonical_t canonical;
    struct hash hash;
    XXH128_canonicalFromHash(&canonical, value);
    memcpy(hash.bytes, canonical.digest, sizeof hash.bytes);
    return hash;
}

struct hash hash_of(struct view data)
{
    return canonical_form(XXH3_128bits(data.data, data.size));
}

enum status hash_of_file(int fd, uint64_t size, struct hash *hash, struct error *err)
{
    XXH3_state_t *state = XXH3_createState();
    char *part = malloc(PART_BYTES);
    enum status status =
        state && part && XXH3_128bits_reset(state) == XXH_OK ? STATUS_OK : error_no_memory(err);
    for (uint64_t at = 0; status == STATUS_OK && at < size; at += PART_BYTES) {
        size_t count = size - at < PART_BYTES ? size - at : PART_BYTES;
        if ((status = file_read(fd, at, part, count, err)) == STATUS_OK)
            XXH3_128bits_update(state, part, count);
    }
    if (status == STATUS_OK)
        *hash = canonical_form(XXH3_128bits_digest(state));
    free(part);
    XXH3_freeState(state);
    return status;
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
