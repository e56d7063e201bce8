/* Sorts, packs, searches and merges runs. A packed entry is its prefix, and then one number of as
 * few bytes as the run needs: the id less the run's lowest, above the bits of the frame. */
#include "store/frames/catalog/hash_run.h"

#include <assert.h>
#include <stdlib.h>

enum {
    PAGE_BYTES = 4072, /* with LMDB's header and the checksum, it just fills one of LMDB's */
    NUMBER_BYTES = 8,
    FIELD_BYTES = 4,
    KEY_BYTES = NUMBER_BYTES + 3 * FIELD_BYTES,
    DIGIT_BITS = 11,
    UNSORTED_BITS = 32 - 2 * DIGIT_BITS,
    FEW_ENTRIES = 256,
};

struct packing {
    uint32_t lowest_id;
    unsigned frame_bits;
    uint64_t place_mask;
    size_t entry_bytes;
};

static unsigned bits_of(uint32_t value)
{
    return value ? 32 - (unsigned)__builtin_clz(value) : 0;
}

static struct packing packing_of(const struct hash_run *run)
{
    unsigned frame_bits = bits_of(run->highest_frame);
    unsigned bits = frame_bits + bits_of(run->highest_id - run->lowest_id);
    return (struct packing){run->lowest_id, frame_bits, bits ? UINT64_MAX >> (64 - bits) : 0,
                            FIELD_BYTES + (size_t)(bits + 7) / 8};
}

/* These two touch up to eight bytes past the entry. A stored page has its checksum there. */
static void pack(const struct packing *packing, struct hash_entry entry, char *out)
{
    uint64_t place = (uint64_t)(entry.id - packing->lowest_id) << packing->frame_bits | entry.frame;
    memcpy(out, &entry.prefix, FIELD_BYTES);
    memcpy(out + FIELD_BYTES, &place, sizeof place);
}

static struct hash_entry unpack(const struct packing *packing, const char *in)
{
    uint32_t prefix;
    uint64_t place;
    memcpy(&prefix, in, FIELD_BYTES);
    memcpy(&place, in + FIELD_BYTES, sizeof place);
    place &= packing->place_mask;
    return (struct hash_entry){prefix,
                               packing->lowest_id + (uint32_t)(place >> packing->frame_bits),
                               (uint32_t)(place & (((uint64_t)1 << packing->frame_bits) - 1))};
}

static struct view key_of(char key[KEY_BYTES], const struct hash_run *run, struct hash_entry entry)
{
    const uint32_t fields[] = {entry.prefix, entry.id, entry.frame};
    big_endian_store(key, run->number, NUMBER_BYTES);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        big_endian_store(key + NUMBER_BYTES + i * FIELD_BYTES, fields[i], FIELD_BYTES);
    return (struct view){key, KEY_BYTES};
}

/* Walks the run's pages from the one that `from` would be on. It views `key`. */
static struct db_cursor pages_of(struct txn *txn, const struct hash_run *run,
                                 struct hash_entry from, char key[KEY_BYTES])
{
    return (struct db_cursor){txn, TABLE_HASH_RUNS, .prefix = {key, NUMBER_BYTES},
                              .from = key_of(key, run, from)};
}

/* `page` is empty if all the run's entries are below `from`. */
static enum status find_page(struct txn *txn, const struct hash_run *run, struct hash_entry from,
                             struct view *page, struct error *err)
{
    char key[KEY_BYTES];
    struct db_cursor pages = pages_of(txn, run, from, key);
    *page = db_cursor_next(&pages) ? pages.value : (struct view){0};
    return db_cursor_finish(&pages, STATUS_OK, err);
}

static enum status lost_entries(struct error *err)
{
    return error_set(err, STATUS_DAMAGED, "the index of hashes has lost entries");
}

/* Adds entries to the end of a run. */
struct run_writer {
    struct txn *txn;
    struct hash_run *run;
    struct packing packing;
    struct hash_entry last; /* zeroed at first, which is below any, as no id is 0 */
    size_t size;
    char page[PAGE_BYTES + sizeof(uint64_t)];
};

static enum status end_page(struct run_writer *writer, struct error *err)
{
    char key[KEY_BYTES];
    struct view page = {writer->page, writer->size};
    if (!page.size)
        return STATUS_OK;
    writer->size = 0;
    writer->run->entries += page.size / writer->packing.entry_bytes;
    return table_put(writer->txn, TABLE_HASH_RUNS, key_of(key, writer->run, writer->last), page,
                     err);
}

/* Passes over an entry that is not above the last. */
static inline enum status write_entry(struct run_writer *writer, struct hash_entry entry,
                                      struct error *err)
{
    if (!hash_entry_is_below(writer->last, entry))
        return STATUS_OK;
    pack(&writer->packing, entry, writer->page + writer->size);
    writer->last = entry;
    writer->size += writer->packing.entry_bytes;
    return writer->size + writer->packing.entry_bytes > PAGE_BYTES ? end_page(writer, err)
                                                                   : STATUS_OK;
}

static int compare_entries(const void *left, const void *right)
{
    const struct hash_entry *a = left, *b = right;
    return hash_entry_is_below(*b, *a) - hash_entry_is_below(*a, *b);
}

/* One stable pass of a radix sort. */
static void sort_by_digit(const struct hash_entry *from, struct hash_entry *to, size_t count,
                          unsigned shift)
{
    enum { DIGITS = 1 << DIGIT_BITS };
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].prefix >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].prefix >> shift) % DIGITS]++] = from[i];
}

/* Prefixes are random, so their top two digits leave few ties. */
static enum status sort_entries(struct hash_entry *entries, size_t count, struct error *err)
{
    if (count <= FEW_ENTRIES) {
        qsort(entries, count, sizeof *entries, compare_entries);
        return STATUS_OK;
    }
    struct hash_entry *spare = calloc(count, sizeof *spare);
    if (!spare)
        return error_no_memory(err);
    sort_by_digit(entries, spare, count, UNSORTED_BITS);
    sort_by_digit(spare, entries, count, UNSORTED_BITS + DIGIT_BITS);
    free(spare);
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && !((entries[start].prefix ^ entries[end].prefix) >> UNSORTED_BITS))
            end++;
        if (end - start > 1)
            qsort(entries + start, end - start, sizeof *entries, compare_entries);
    }
    return STATUS_OK;
}

enum status hash_run_write(struct txn *txn, struct hash_run *run, struct hash_entry *entries,
                           size_t count, struct error *err)
{
    struct hash_entry low = entries[0], high = entries[0];
    for (size_t i = 1; i < count; i++) {
        low.id = entries[i].id < low.id ? entries[i].id : low.id;
        high.id = entries[i].id > high.id ? entries[i].id : high.id;
        high.frame = entries[i].frame > high.frame ? entries[i].frame : high.frame;
    }
    *run = (struct hash_run){run->number, .lowest_id = low.id, high.id, high.frame};
    TRY(sort_entries(entries, count, err));
    struct run_writer writer = {txn, run, packing_of(run)};
    for (size_t i = 0; i < count; i++)
        TRY(write_entry(&writer, entries[i], err));
    return end_page(&writer, err);
}

enum status hash_run_seek(struct txn *txn, const struct hash_run *run, struct hash_entry *entry,
                          struct error *err)
{
    struct packing packing = packing_of(run);
    struct view page;
    TRY(find_page(txn, run, *entry, &page, err));
    if (page.size < packing.entry_bytes)
        return STATUS_NOT_FOUND;
    assert(packing.entry_bytes);
    size_t low = 0, high = page.size / packing.entry_bytes - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (hash_entry_is_below(unpack(&packing, page.data + middle * packing.entry_bytes), *entry))
            low = middle + 1;
        else
            high = middle;
    }
    *entry = unpack(&packing, page.data + low * packing.entry_bytes);
    return STATUS_OK;
}

/* Takes entries from the start of a run. Its page is a copy, since a write may move the stored one.
 */
struct run_source {
    struct hash_run *run;
    struct packing packing;
    struct hash_entry head; /* the entry at `at` */
    size_t at, size;
    char page[PAGE_BYTES + sizeof(uint64_t)];
};

/* Above any entry, since no id is UINT32_MAX. */
static const struct hash_entry END = {UINT32_MAX, UINT32_MAX, UINT32_MAX};

static enum status load_first_page(struct txn *txn, struct run_source *source, struct error *err)
{
    struct view page;
    source->head = END;
    if (!source->run->entries)
        return STATUS_OK;
    TRY(find_page(txn, source->run, (struct hash_entry){0}, &page, err));
    if (!page.size || page.size > PAGE_BYTES || page.size % source->packing.entry_bytes ||
        page.size / source->packing.entry_bytes > source->run->entries)
        return lost_entries(err);
    memcpy(source->page, page.data, page.size + sizeof(uint64_t));
    source->at = 0;
    source->size = page.size;
    source->head = unpack(&source->packing, source->page);
    return STATUS_OK;
}

/* A page is deleted once all of it has been taken. */
static enum status advance(struct txn *txn, struct run_source *source, struct error *err)
{
    char key[KEY_BYTES];
    source->at += source->packing.entry_bytes;
    if (source->at < source->size) {
        source->head = unpack(&source->packing, source->page + source->at);
        return STATUS_OK;
    }
    source->run->entries -= source->size / source->packing.entry_bytes;
    TRY(table_delete(txn, TABLE_HASH_RUNS, key_of(key, source->run, source->head), err));
    return load_first_page(txn, source, err);
}

/* So that the entries that an earlier transaction took from a page are passed over. */
static enum status resume_writing(struct run_writer *writer, struct error *err)
{
    char key[KEY_BYTES];
    struct view found, page;
    if (!writer->run->entries)
        return STATUS_OK;
    enum status status = table_floor(writer->txn, TABLE_HASH_RUNS, key_of(key, writer->run, END),
                                     NUMBER_BYTES, &found, &page, err);
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? lost_entries(err) : status;
    writer->last = unpack(&writer->packing, page.data + page.size - writer->packing.entry_bytes);
    return STATUS_OK;
}

enum status hash_run_merge(struct txn *txn, struct hash_run *const *sources, size_t count,
                           struct hash_run *target, uint64_t budget, struct error *err)
{
    assert(count && count <= HASH_RUN_MAX_SOURCES);
    struct run_source from[HASH_RUN_MAX_SOURCES];
    struct run_writer writer = {txn, target, packing_of(target)};
    TRY(resume_writing(&writer, err));
    for (size_t i = 0; i < count; i++) {
        from[i].run = sources[i];
        from[i].packing = packing_of(sources[i]);
        TRY(load_first_page(txn, &from[i], err));
    }
    for (uint64_t enough = target->entries + budget; target->entries < enough;) {
        struct run_source *lowest = from;
        for (size_t i = 1; i < count; i++)
            lowest = hash_entry_is_below(from[i].head, lowest->head) ? &from[i] : lowest;
        if (lowest->head.id == END.id)
            break;
        TRY(write_entry(&writer, lowest->head, err));
        TRY(advance(txn, lowest, err));
    }
    return end_page(&writer, err);
}

enum status hash_run_check(struct txn *txn, const struct hash_run *run, struct error *err)
{
    char key[KEY_BYTES];
    uint64_t bytes = 0;
    struct db_cursor pages = pages_of(txn, run, (struct hash_entry){0}, key);
    while (db_cursor_next(&pages))
        bytes += pages.value.size;
    TRY(db_cursor_finish(&pages, STATUS_OK, err));
    return bytes == run->entries * packing_of(run).entry_bytes ? STATUS_OK : lost_entries(err);
}

enum status hash_run_remove(struct txn *txn, const struct hash_run *run, struct error *err)
{
    char key[KEY_BYTES];
    key_of(key, run, END);
    return table_delete_prefix(txn, TABLE_HASH_RUNS, (struct view){key, NUMBER_BYTES}, err);
}
