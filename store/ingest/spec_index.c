/* One table of hashes for all kinds of key. */
#include "store/ingest/spec_index.h"

#include "base/hash.h"

struct spec_slot {
    uint64_t hash; /* 0 if it is free */
    size_t item;
};

static const struct view NOTHING = {"", 0};

static uint64_t hash_key(enum spec_key key, struct view name, struct view path)
{
    uint64_t hash = hash_64(path, name.size ? hash_64(name, 0) : 0) + key;
    return hash ? hash : 1;
}

static struct spec_slot *slot_of(const struct spec_index *index, uint64_t hash)
{
    size_t at = hash & index->mask;
    while (index->slots[at].hash && index->slots[at].hash != hash)
        at = (at + 1) & index->mask;
    return &index->slots[at];
}

static void add(struct spec_index *index, enum spec_key key, const char *name, const char *path,
                size_t item)
{
    uint64_t hash = hash_key(key, view_of(name), view_of(path));
    struct spec_slot *slot = slot_of(index, hash);
    if (!slot->hash)
        *slot = (struct spec_slot){hash, item};
}

enum status spec_index_build(const struct job_spec *spec, struct arena *arena,
                             struct spec_index *index, struct error *err)
{
    size_t slots = 1;
    while (slots <= 2 * (spec->folders.count + 3 * spec->place_count))
        slots *= 2;
    *index = (struct spec_index){arena_array(arena, slots, sizeof *index->slots), slots - 1};
    if (!index->slots)
        return error_no_memory(err);
    for (size_t i = 0; i < spec->folders.count; i++)
        add(index, SPEC_FOLDER, spec->folders.items[i].name, spec->folders.items[i].path, i);
    for (size_t i = 0; i < spec->place_count; i++) {
        const struct data_folder *folder = spec->places[i].folder;
        add(index, SPEC_PLACE, "", spec->places[i].path, i);
        add(index, SPEC_PLACE_BY_NAME, folder->name, "", i);
        if (folder->alias)
            add(index, SPEC_PLACE_BY_ALIAS, folder->name, folder->alias, i);
    }
    return STATUS_OK;
}

size_t spec_index_find(const struct spec_index *index, enum spec_key key, struct view name,
                       struct view path)
{
    const struct spec_slot *slot = slot_of(index, hash_key(key, name, path));
    return slot->hash ? slot->item : SIZE_MAX;
}

const struct data_place *spec_index_place_of(const struct spec_index *index,
                                             const struct job_spec *spec, const char *path)
{
    size_t first = SIZE_MAX;
    for (const char *end = path; *end;) {
        end = end == path ? end + 1 : strchrnul(end + 1, '/'); /* the root comes first */
        struct view above = {path, (size_t)(end - path)};
        size_t found = spec_index_find(index, SPEC_PLACE, NOTHING, above);
        if (found < first && path_is_within(path, spec->places[found].path))
            first = found;
    }
    return first == SIZE_MAX ? NULL : &spec->places[first];
}
