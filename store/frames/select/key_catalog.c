/* Searches the stored columns for a name, and remembers where it was found. */
#include "store/frames/select/key_catalog.h"

#include "base/suggest.h"
#include "store/frames/catalog/frame_reader.h"

#include <pthread.h>
#include <stdlib.h>

enum { SLOTS = 4 * KEY_LIST_MOST, SLOTS_TRIED = 4 };

/* Where a name was last found. */
struct key_location {
    struct hash question; /* of the name and the kinds */
    uint32_t id;          /* of the trajectory; 0 if there is none */
    struct glossary_entry entry;
};

struct glossary {
    pthread_mutex_t lock;
    unsigned turn;
    struct key_location slots[SLOTS + SLOTS_TRIED];
};

enum status glossary_open(struct glossary **glossary, struct error *err)
{
    if (!(*glossary = calloc(1, sizeof **glossary)))
        return error_no_memory(err);
    pthread_mutex_init(&(*glossary)->lock, NULL);
    return STATUS_OK;
}

void glossary_close(struct glossary *glossary)
{
    if (glossary)
        pthread_mutex_destroy(&glossary->lock);
    free(glossary);
}

/* A question may be in any of SLOTS_TRIED slots, from this one on. */
static struct key_location *slots_of(struct glossary *glossary, struct hash question)
{
    return &glossary->slots[big_endian_load(question.bytes, 4) % SLOTS];
}

/* The slot that has the question, or else an empty one, or else NULL. Hold the lock. */
static struct key_location *find_slot(struct glossary *glossary, struct hash question)
{
    struct key_location *slots = slots_of(glossary, question);
    for (size_t i = 0; i < SLOTS_TRIED; i++)
        if (!slots[i].id || hash_equals(slots[i].question, question))
            return &slots[i];
    return NULL;
}

/* Fills in the rest of `location`, if the answer to its question is kept. */
static void recall(struct glossary *glossary, struct key_location *location)
{
    pthread_mutex_lock(&glossary->lock);
    const struct key_location *slot = find_slot(glossary, location->question);
    if (slot && slot->id)
        *location = *slot;
    pthread_mutex_unlock(&glossary->lock);
}

static void remember(struct glossary *glossary, const struct key_location *location)
{
    pthread_mutex_lock(&glossary->lock);
    struct key_location *slot = find_slot(glossary, location->question);
    if (!slot)
        slot = slots_of(glossary, location->question) + glossary->turn++ % SLOTS_TRIED;
    *slot = *location;
    pthread_mutex_unlock(&glossary->lock);
}

/* A walk over the stored columns of some kinds. It offers their names to `near`, if that is set,
 * and otherwise ends at the first that has `name`. */
struct key_search {
    struct view name;
    unsigned kinds;
    struct near *near;
    struct key_location found;
};

static void search_group(struct key_search *search, uint32_t id, const struct columns *columns)
{
    struct column column;
    for (struct view rest = columns->entries; columns_next(columns, &rest, &column);) {
        if (!(search->kinds >> column.kind & 1))
            continue;
        if (search->near) {
            near_offer(search->near, column.name);
        } else if (view_equals(column.name, search->name)) {
            /* The last kind wins, so a per-atom array hides a metadata key. */
            search->found.id = id;
            search->found.entry = (struct glossary_entry){column.kind};
            if (column.kind == COLUMN_ARRAY || column.kind == COLUMN_COMPOUND)
                search->found.entry.width =
                    (uint64_t)column_number(&column, __builtin_ctzll(column.present));
        }
    }
}

static enum status search_trajectory(struct key_search *search, const struct cursor *at,
                                     struct error *err)
{
    struct trajectory trajectory;
    struct column_group group;
    TRY(trajectory_decode(at->key, at->value, &trajectory, err));
    for (uint64_t first = 0; first < trajectory.frames && !search->found.id;
         first += group.columns.frames) {
        TRY(column_group_read(at->txn, trajectory.id, trajectory.name, first, &group, err));
        search_group(search, trajectory.id, &group.columns);
    }
    return STATUS_OK;
}

static enum status search_store(struct key_search *search, struct txn *catalog, struct error *err)
{
    struct cursor cursor = {.txn = catalog, .table = TABLE_TRAJECTORIES};
    enum status status = STATUS_OK;
    while (status == STATUS_OK && !search->found.id && cursor_next(&cursor))
        status = search_trajectory(search, &cursor, err);
    return cursor_finish(&cursor, status, err);
}

enum status glossary_find(struct glossary *glossary, struct txn *catalog, struct view name,
                          unsigned kinds, struct glossary_entry *entry, struct error *err)
{
    struct key_search search = {name, kinds};
    struct trajectory witness;
    search.found.question =
        hash_join(hash_of(name), hash_of((struct view){(const char *)&kinds, sizeof kinds}));
    recall(glossary, &search.found);
    if (!search.found.id || trajectory_find_id(catalog, search.found.id, &witness, err)) {
        search.found.id = 0;
        TRY(search_store(&search, catalog, err));
        if (!search.found.id)
            return error_set(err, STATUS_NOT_FOUND, "no stored frame has \"%.*s\"",
                             VIEW_ARGS(name));
        remember(glossary, &search.found);
    }
    *entry = search.found.entry;
    return STATUS_OK;
}

static void offer_keys(struct near *near)
{
    for (enum key_kind kind = 0; kind < KEY_ELEMENT; kind++)
        near_offer(near, view_of(key_kind_name(kind)));
    for (int number = 0; number < ELEMENT_COUNT; number++)
        if (view_is_any_case(near->wanted, element_symbol(number)))
            near_offer(near, view_of(element_symbol(number)));
}

enum status glossary_refuse(struct txn *catalog, struct view name, unsigned kinds,
                            const char *const *others, size_t other_count, struct error *err)
{
    struct near near = {.wanted = name};
    char list[NEAR_LIST_SIZE];
    offer_keys(&near);
    for (size_t i = 0; i < other_count; i++)
        near_offer(&near, view_of(others[i]));
    TRY(search_store(&(struct key_search){name, kinds, &near}, catalog, err));
    return error_set(err, STATUS_BAD_REQUEST, "no stored frame has \"%.*s\"; the nearest are %s",
                     VIEW_ARGS(name), near_list(&near, list));
}

enum status glossary_check(struct glossary *glossary, struct txn *catalog, const struct key *key,
                           unsigned kinds, struct error *err)
{
    struct glossary_entry entry;
    if (key->kind != KEY_METADATA)
        return STATUS_OK;
    enum status status = glossary_find(glossary, catalog, key->name, kinds, &entry, err);
    if (status != STATUS_NOT_FOUND)
        return status;
    status =
        glossary_find(glossary, catalog, key->name, KINDS_METADATA | KINDS_PER_ATOM, &entry, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND
                   ? glossary_refuse(catalog, key->name, KINDS_METADATA, NULL, 0, err)
                   : status;
    return error_set(err, STATUS_BAD_REQUEST, "\"%.*s\" %s", VIEW_ARGS(key->name),
                     KINDS_NUMERIC >> entry.kind & 1 ? "holds numbers, so compare it with a number"
                     : entry.kind == COLUMN_COMPOUND
                         ? "holds a list or an object, and only a single value can be used here"
                         : "is a per-atom array, and only a value of the frame can be used here");
}
