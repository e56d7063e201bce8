/* Each part of the text is hashed with its offset, and the hashes are XORed. */
#include "store/ingest/text_version.h"

void text_version_add_all(struct hash *content, struct hash other)
{
    for (size_t i = 0; i < sizeof other.bytes; i++)
        content->bytes[i] = (char)(content->bytes[i] ^ other.bytes[i]);
}

static void add_part(struct hash *content, struct hash part, uint64_t offset)
{
    struct {
        struct hash part;
        uint64_t offset;
    } placed = {part, offset};
    text_version_add_all(content, hash_of((struct view){(const char *)&placed, sizeof placed}));
}

void text_version_add_group(struct hash *content, const struct group_ref *ref)
{
    add_part(content, ref->key, ref->offset);
}

void text_version_add_ends(struct hash *content, struct view head, struct view tail)
{
    add_part(content, hash_of(head), UINT64_MAX);
    add_part(content, hash_of(tail), UINT64_MAX - 1);
}

enum status text_version_of(struct hash content, const struct read_settings *reading,
                            struct hash *version, struct error *err)
{
    struct bytes input = {0};
    bytes_put_view(&input, hash_view(&content));
    read_options_encode(&reading->options, &input);
    bytes_put_varint(&input, reading->encoding);
    *version = hash_of(bytes_view(&input));
    enum status status = bytes_status(&input, err);
    bytes_close(&input);
    return status;
}
