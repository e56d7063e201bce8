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
    struct key_catalog_entry entry;
};

struct key_catalog {
    pthread_mutex_t lock;
    unsigned turn;
    struct key_location slots[SLOTS + SLOTS_TRIED];
};

enum status key_catalog_open(struct key_catalog **key_catalog, struct error *err)
{
    if (!(*key_catalog = calloc(1, sizeof **key_catalog)))
        return error_no_memory(err);
    pthread_mutex_init(&(*key_catalog)->lock, NULL);
    return STATUS_OK;
}

void key_catalog_close(struct key_catalog *key_catalog)
{
    if (key_catalog)
        pthread_mutex_destroy(&key_catalog->lock);
    free(key_catalog);
}

/* A question may be in any of SLOTS_TRIED slots, from this one on. */
static struct key_location *slots_of(struct key_catalog *key_catalog, struct hash question)
{
    return &key_catalog->slots[big_endian_load(question.bytes, 4) % SLOTS];
}

/* The slot that has the question, or else an empty one, or else NULL. Hold the lock. */
static struct key_location *find_slot(struct key_catalog *key_catalog, struct hash question)
{
    struct key_location *slots = slots_of(key_catalog, question);
    for (size_t i = 0; i < SLOTS_TRIED; i++)
        if (!slots[i].id || hash_equals(slots[i].question, question))
            return &slots[i];
    return NULL;
}

/* Fills in the rest of `location`, if the answer to its question is kept. */
static void recall(struct key_catalog *key_catalog, struct key_location *location)
{
    pthread_mutex_lock(&key_catalog->lock);
    const struct key_location *slot = find_slot(key_catalog, location->question);
    if (slot && slot->id)
        *location = *slot;
    pthread_mutex_unlock(&key_catalog->lock);
}

static void remember(struct key_catalog *key_catalog, const struct key_location *location)
{
    pthread_mutex_lock(&key_catalog->lock);
    struct key_location *slot = find_slot(key_catalog, location->question);
    if (!slot)
        slot = slots_of(key_catalog, location->question) + key_catalog->turn++ % SLOTS_TRIED;
    *slot = *location;
    pthread_mutex_unlock(&key_catalog->lock);
}

/* A walk over the stored columns of some kinds. It offers their names to `suggestions`, if that is
 * set, and otherwise ends at the first that has `name`. */
struct key_search {
    struct view name;
    unsigned kinds;
    struct suggestions *suggestions;
    struct key_location found;
};

static void search_group(struct key_search *search, uint32_t id, const struct columns *columns)
{
    struct column column;
    for (struct view rest = columns->entries; columns_next(columns, &rest, &column);) {
        if (!(search->kinds >> column.kind & 1))
            continue;
        if (search->suggestions) {
            suggest_offer(search->suggestions, column.name);
        } else if (view_equals(column.name, search->name)) {
            /* The last kind wins, so a per-atom array hides a metadata key. */
            search->found.id = id;
            search->found.entry = (struct key_catalog_entry){column.kind};
            if (column.kind == COLUMN_ARRAY || column.kind == COLUMN_COMPOUND)
                search->found.entry.width =
                    (uint64_t)column_number(&column, __builtin_ctzll(column.present));
        }
    }
}

static enum status search_trajectory(struct key_search *search, const struct db_cursor *at,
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
    struct db_cursor cursor = {.txn = catalog, .table = TABLE_TRAJECTORIES};
    enum status status = STATUS_OK;
    while (status == STATUS_OK && !search->found.id && db_cursor_next(&cursor))
        status = search_trajectory(search, &cursor, err);
    return db_cursor_finish(&cursor, status, err);
}

enum status key_catalog_find(struct key_catalog *key_catalog, struct txn *catalog, struct view name,
                             unsigned kinds, struct key_catalog_entry *entry, struct error *err)
{
    struct key_search search = {name, kinds};
    struct trajectory witness;
    search.found.question =
        hash_join(hash_of(name), hash_of((struct view){(const char *)&kinds, sizeof kinds}));
    recall(key_catalog, &search.found);
    if (!search.found.id || trajectory_find_id(catalog, search.found.id, &witness, err)) {
        search.found.id = 0;
        TRY(search_store(&search, catalog, err));
        if (!search.found.id)
            return error_set(err, STATUS_NOT_FOUND, "no stored frame has \"%.*s\"",
                             VIEW_ARGS(name));
        remember(key_catalog, &search.found);
    }
    *entry = search.found.entry;
    return STATUS_OK;
}

static void offer_keys(struct suggestions *suggestions)
{
    for (enum frame_key_kind kind = 0; kind < KEY_ELEMENT; kind++)
        suggest_offer(suggestions, view_of(frame_key_kind_name(kind)));
    for (int number = 0; number < ELEMENT_COUNT; number++)
        if (view_is_any_case(suggestions->wanted, element_symbol(number)))
            suggest_offer(suggestions, view_of(element_symbol(number)));
}

enum status key_catalog_refuse(struct txn *catalog, struct view name, unsigned kinds,
                               const char *const *others, size_t other_count, struct error *err)
{
    struct suggestions suggestions = {.wanted = name};
    char list[SUGGEST_LIST_SIZE];
    offer_keys(&suggestions);
    for (size_t i = 0; i < other_count; i++)
        suggest_offer(&suggestions, view_of(others[i]));
    TRY(search_store(&(struct key_search){name, kinds, &suggestions}, catalog, err));
    return error_set(err, STATUS_BAD_REQUEST, "no stored frame has \"%.*s\"; the nearest are %s",
                     VIEW_ARGS(name), suggest_list(&suggestions, list));
}

enum status key_catalog_check(struct key_catalog *key_catalog, struct txn *catalog,
                              const struct frame_key *key, unsigned kinds, struct error *err)
{
    struct key_catalog_entry entry;
    if (key->kind != KEY_METADATA)
        return STATUS_OK;
    enum status status = key_catalog_find(key_catalog, catalog, key->name, kinds, &entry, err);
    if (status != STATUS_NOT_FOUND)
        return status;
    status = key_catalog_find(key_catalog, catalog, key->name, KINDS_METADATA | KINDS_PER_ATOM,
                              &entry, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND
                   ? key_catalog_refuse(catalog, key->name, KINDS_METADATA, NULL, 0, err)
                   : status;
    return error_set(err, STATUS_BAD_REQUEST, "\"%.*s\" %s", VIEW_ARGS(key->name),
                     KINDS_NUMERIC >> entry.kind & 1 ? "holds numbers, so compare it with a number"
                     : entry.kind == COLUMN_COMPOUND
                         ? "holds a list or an object, and only a single value can be used here"
                         : "is a per-atom array, and only a value of the frame can be used here");
}
