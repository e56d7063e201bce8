/* Searches the stored columns for a name, and remembers where it was found. */
#include "store/frames/select/key_catalog.h"

#include "base/suggest.h"
#include "store/core/id_key.h"
#include "store/frames/catalog/frame_reader.h"

#include <pthread.h>
#include <stdlib.h>

enum { SLOTS = 4 * KEY_LIST_MOST, SLOTS_TRIED = 4 };

/* Where a name was last found, or when it was not. */
struct key_location {
    struct hash question; /* of the name, the kinds and the dataset */
    uint32_t id;          /* of the trajectory; 0 if there is none */
    struct key_catalog_entry entry;
    uint64_t missed_in; /* with none, the number of the snapshot that was searched, plus one */
};

struct key_memory {
    struct key_catalog whole_store; /* what key_catalog_open() gives */
    pthread_mutex_t lock;
    unsigned turn;
    struct key_location slots[SLOTS + SLOTS_TRIED];
};

enum status key_catalog_open(struct key_catalog **key_catalog, struct error *err)
{
    struct key_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return error_no_memory(err);
    pthread_mutex_init(&memory->lock, NULL);
    memory->whole_store.memory = memory;
    *key_catalog = &memory->whole_store;
    return STATUS_OK;
}

void key_catalog_close(struct key_catalog *key_catalog)
{
    if (!key_catalog)
        return;
    pthread_mutex_destroy(&key_catalog->memory->lock);
    free(key_catalog->memory);
}

/* A question may be in any of SLOTS_TRIED slots, from this one on. */
static struct key_location *slots_of(struct key_memory *memory, struct hash question)
{
    return &memory->slots[big_endian_load(question.bytes, 4) % SLOTS];
}

static bool is_used(const struct key_location *slot)
{
    return slot->id || slot->missed_in;
}

/* The slot that has the question, or else an empty one, or else NULL. Hold the lock. */
static struct key_location *find_slot(struct key_memory *memory, struct hash question)
{
    struct key_location *slots = slots_of(memory, question);
    for (size_t i = 0; i < SLOTS_TRIED; i++)
        if (!is_used(&slots[i]) || hash_equals(slots[i].question, question))
            return &slots[i];
    return NULL;
}

/* Fills in the rest of `location`, if the answer to its question is kept. */
static void recall(struct key_memory *memory, struct key_location *location)
{
    pthread_mutex_lock(&memory->lock);
    const struct key_location *slot = find_slot(memory, location->question);
    if (slot && is_used(slot))
        *location = *slot;
    pthread_mutex_unlock(&memory->lock);
}

static void remember(struct key_memory *memory, const struct key_location *location)
{
    pthread_mutex_lock(&memory->lock);
    struct key_location *slot = find_slot(memory, location->question);
    if (!slot)
        slot = slots_of(memory, location->question) + memory->turn++ % SLOTS_TRIED;
    *slot = *location;
    pthread_mutex_unlock(&memory->lock);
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

static enum status search_trajectory(struct key_search *search, struct txn *catalog,
                                     const struct trajectory *trajectory, struct error *err)
{
    struct column_group group;
    for (uint64_t first = 0; first < trajectory->frames && !search->found.id;
         first += group.columns.frames) {
        TRY(column_group_read(catalog, trajectory->id, trajectory->name, first, &group, err));
        search_group(search, trajectory->id, &group.columns);
    }
    return STATUS_OK;
}

static enum status search_store(struct key_search *search, struct txn *catalog, struct error *err)
{
    struct db_cursor cursor = {.txn = catalog, .table = TABLE_TRAJECTORIES};
    struct trajectory trajectory;
    enum status status = STATUS_OK;
    while (status == STATUS_OK && !search->found.id && db_cursor_next(&cursor))
        if ((status = trajectory_decode(cursor.key, cursor.value, &trajectory, err)) == STATUS_OK)
            status = search_trajectory(search, catalog, &trajectory, err);
    return db_cursor_finish(&cursor, status, err);
}

static enum status search_dataset(struct key_search *search, struct txn *catalog,
                                  const struct dataset *dataset, struct error *err)
{
    struct bytes ids = {0};
    struct trajectory trajectory;
    enum status status = dataset_holds(catalog, dataset, &ids, err);
    for (size_t at = 0; status == STATUS_OK && !search->found.id && at < ids.size;
         at += KEY_ID_BYTES) {
        status = trajectory_find_kept(catalog, id_in_key(ids.data + at), &trajectory, err);
        if (status == STATUS_OK)
            status = search_trajectory(search, catalog, &trajectory, err);
    }
    bytes_close(&ids);
    return status;
}

static enum status run_search(const struct key_catalog *key_catalog, struct key_search *search,
                              struct txn *catalog, struct error *err)
{
    return key_catalog->dataset ? search_dataset(search, catalog, key_catalog->dataset, err)
                                : search_store(search, catalog, err);
}

enum status key_catalog_find(struct key_catalog *key_catalog, struct txn *catalog, struct view name,
                             unsigned kinds, struct key_catalog_entry *entry, struct error *err)
{
    struct key_search search = {name, kinds};
    struct trajectory witness;
    const struct dataset *dataset = key_catalog->dataset;
    uint64_t seed = (uint64_t)(dataset ? dataset->id : 0) << 32 | kinds;
    search.found.question =
        hash_join(hash_of(name), hash_of((struct view){(const char *)&seed, sizeof seed}));
    recall(key_catalog->memory, &search.found);
    /* A trajectory may leave the store, but never a dataset. */
    if (search.found.id ? !dataset && trajectory_find_id(catalog, search.found.id, &witness, err)
                        : search.found.missed_in != txn_number(catalog) + 1) {
        search.found.id = 0;
        TRY(run_search(key_catalog, &search, catalog, err));
        search.found.missed_in = txn_number(catalog) + 1;
        remember(key_catalog->memory, &search.found);
    }
    if (!search.found.id)
        return error_set(err, STATUS_NOT_FOUND, "no stored frame has \"%.*s\"", VIEW_ARGS(name));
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

enum status key_catalog_refuse(const struct key_catalog *key_catalog, struct txn *catalog,
                               struct view name, unsigned kinds, const char *const *others,
                               size_t other_count, struct error *err)
{
    struct suggestions suggestions = {.wanted = name};
    char list[SUGGEST_LIST_SIZE];
    offer_keys(&suggestions);
    for (size_t i = 0; i < other_count; i++)
        suggest_offer(&suggestions, view_of(others[i]));
    TRY(run_search(key_catalog, &(struct key_search){name, kinds, &suggestions}, catalog, err));
    return error_set(err, STATUS_BAD_REQUEST, "no %s has \"%.*s\"; the nearest are %s",
                     key_catalog->dataset ? "frame of the dataset" : "stored frame",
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
        return status == STATUS_NOT_FOUND ? key_catalog_refuse(key_catalog, catalog, key->name,
                                                               KINDS_METADATA, NULL, 0, err)
                                          : status;
    return error_set(err, STATUS_BAD_REQUEST, "\"%.*s\" %s", VIEW_ARGS(key->name),
                     KINDS_NUMERIC >> entry.kind & 1 ? "holds numbers, so compare it with a number"
                     : entry.kind == COLUMN_COMPOUND
                         ? "holds a list or an object, and only a single value can be used here"
                         : "is a per-atom array, and only a value of the frame can be used here");
}
