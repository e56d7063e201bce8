/* Merges JSON objects by key. Values are copied as their files wrote them. */
#include "store/tensors/formats/metadata.h"

#include "store/json/bulk_json.h"
#include "store/json/raw_json.h"

#include <stdlib.h>

struct metadata_member {
    struct view key;
    struct view value;
    size_t order;
};

static int by_key(const void *left, const void *right)
{
    const struct metadata_member *a = left, *b = right;
    int order = view_compare(a->key, b->key);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static enum status write_members(struct metadata_member *members, size_t count, struct arena *arena,
                                 struct view *merged, struct error *err)
{
    struct bytes text = {0};
    struct bulk_json json = {.out = &text};
    qsort(members, count, sizeof *members, by_key);
    bulk_json_object(&json, NULL);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || !view_equals(members[i].key, members[i + 1].key)) {
            bulk_json_key(&json, members[i].key);
            bulk_json_raw(&json, NULL, members[i].value);
        }
    bulk_json_object_end(&json);
    *merged = (struct view){text.failed ? NULL : arena_copy(arena, bytes_view(&text)), text.size};
    bytes_close(&text);
    return merged->data ? STATUS_OK : error_no_memory(err);
}

enum status metadata_merge(const struct view *objects, size_t count, struct arena *arena,
                           struct view *merged, struct error *err)
{
    struct raw_json key, value;
    size_t total = 0, found = 0;
    for (size_t i = 0; i < count; i++)
        for (struct view rest = objects[i]; raw_json_next_member(&rest, &key, &value);)
            total++;
    struct metadata_member *members = arena_array(arena, total, sizeof *members);
    if (!members)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        for (struct view rest = objects[i]; raw_json_next_member(&rest, &key, &value); found++) {
            members[found] = (struct metadata_member){.value = value.text, .order = found};
            if (!raw_json_string(key, arena, &members[found].key))
                return error_no_memory(err);
        }
    return write_members(members, found, arena, merged, err);
}
