/* The key of a record that has a numeric id, or of one of its numbered parts. The keys of an id's
 * parts start with the id's own key, and sort by index. */
#pragma once

#include "base/bytes.h"

enum { KEY_ID_BYTES = 4, KEY_INDEX_BYTES = 4, PART_KEY_BYTES = KEY_ID_BYTES + KEY_INDEX_BYTES };

/* Room for a key, which the returned views point into. */
struct id_key {
    char bytes[PART_KEY_BYTES];
};

static inline struct view key_of_id(struct id_key *key, uint32_t id)
{
    big_endian_store(key->bytes, id, KEY_ID_BYTES);
    return (struct view){key->bytes, KEY_ID_BYTES};
}

static inline struct view key_of_part(struct id_key *key, uint32_t id, uint64_t index)
{
    big_endian_store(key->bytes + KEY_ID_BYTES, index, KEY_INDEX_BYTES);
    return (struct view){key_of_id(key, id).data, PART_KEY_BYTES};
}

static inline uint32_t id_in_key(const char *key)
{
    return (uint32_t)big_endian_load(key, KEY_ID_BYTES);
}

static inline uint64_t index_in_key(const char *key)
{
    return big_endian_load(key + KEY_ID_BYTES, KEY_INDEX_BYTES);
}
