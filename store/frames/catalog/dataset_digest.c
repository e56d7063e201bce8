/* Works out the terms of a digest, as docs/internals/storage.md defines them. */
#include "store/frames/catalog/dataset_digest.h"

static const struct {
    enum column_kind column;
    size_t key;
} LABELS[DIGEST_LABELS] = {
    {COLUMN_ENERGY, offsetof(struct read_options, energy_key)},
    {COLUMN_FORCES, offsetof(struct read_options, forces_key)},
    {COLUMN_STRESS, offsetof(struct read_options, stress_key)},
};

/* The name of a label that a frame lacks is left out, since growth may yet bring one. */
static enum status hash_reading(struct dataset_digest *digest, const struct read_settings *reading,
                                unsigned labels, struct error *err)
{
    struct read_options options = reading->options;
    struct bytes encoded = {0};
    for (size_t i = 0; i < DIGEST_LABELS; i++)
        if (!(labels >> i & 1))
            ((char *)&options)[LABELS[i].key] = '\0';
    bytes_put_varint(&encoded, reading->format);
    read_options_encode(&options, &encoded);
    digest->readings[labels] = hash_of(bytes_view(&encoded));
    digest->known |= 1U << labels;
    enum status status = bytes_status(&encoded, err);
    bytes_close(&encoded);
    return status;
}

enum status dataset_digest_add(struct dataset_digest *digest, const struct trajectory *trajectory,
                               const struct column_group *group, uint64_t mask, struct error *err)
{
    struct {
        struct hash text, reading;
        uint64_t index;
    } terms[GROUP_MAX_FRAMES];
    uint64_t present[DIGEST_LABELS];
    size_t count = 0;
    if (trajectory->id != digest->id)
        digest->known = 0;
    digest->id = trajectory->id;
    for (size_t i = 0; i < DIGEST_LABELS; i++)
        present[i] = columns_find(&group->columns, LABELS[i].column, (struct view){0}).present;
    /* All are written before any is hashed, since reading what was just written stalls. */
    for (; mask; mask &= mask - 1, count++) {
        size_t at = __builtin_ctzll(mask);
        unsigned labels = 0;
        for (size_t i = 0; i < DIGEST_LABELS; i++)
            labels |= (unsigned)(present[i] >> at & 1) << i;
        if (!(digest->known >> labels & 1))
            TRY(hash_reading(digest, &trajectory->reading, labels, err));
        terms[count].text = columns_hash(&group->columns, at);
        terms[count].reading = digest->readings[labels];
        terms[count].index = group->indexes[at];
    }
    for (size_t i = 0; i < count; i++) {
        struct hash hash = hash_of((struct view){(const char *)&terms[i], sizeof terms[i]});
        unsigned __int128 number;
        memcpy(&number, hash.bytes, sizeof number);
        digest->sum += number;
    }
    return STATUS_OK;
}

struct hash dataset_digest_finish(const struct dataset_digest *digest)
{
    return hash_of((struct view){(const char *)&digest->sum, sizeof digest->sum});
}
