/* Splits the second line of an XYZ frame, and tells key=value pairs from free text. */
#include "store/frames/formats/xyz/xyz_pairs.h"

#include "store/frames/formats/xyz/xyz_values.h"
#include "store/frames/text/text_cursor.h"

struct pair_splitter {
    const char *at;
    const char *end;
    struct arena *arena;
    bool unclosed; /* a double quote */
    bool no_memory;
};

/* The size of the blank that starts here, or 0. As in ASE, Unicode's spaces count: pasted text has
 * them, and one that joined two pairs would hide the second. */
static inline size_t blank_size(const char *at, const char *end)
{
    static const char *const WIDE[] = {"\u00A0", "\u2002", "\u2003", "\u2007",
                                       "\u2009", "\u200A", "\u202F", "\u3000"};
    if ((unsigned char)*at < 0x80)
        return is_blank(*at);
    for (size_t i = 0; i < COUNT_OF(WIDE); i++)
        if (view_starts_with((struct view){at, (size_t)(end - at)}, view_of(WIDE[i])))
            return strlen(WIDE[i]);
    return 0;
}

static const char *skip_blanks(const char *at, const char *end)
{
    for (size_t size; at < end && (size = blank_size(at, end));)
        at += size;
    return at;
}

static const char *skip_word(const char *at, const char *end)
{
    while (at < end && !blank_size(at, end))
        at++;
    return at;
}

static struct view between(const char *start, const char *end)
{
    return (struct view){start, (size_t)(end - start)};
}

/* Any other backslash stands for itself, as in a Windows path or a SMILES string. */
static bool is_escape(const char *at, const char *end)
{
    return *at == '\\' && at + 1 < end && (at[1] == '"' || at[1] == '\'' || at[1] == '\\');
}

static struct view unescape(struct pair_splitter *splitter, struct view text)
{
    if (!memchr(text.data, '\\', text.size))
        return text;
    char *copy = arena_alloc(splitter->arena, text.size), *out = copy;
    splitter->no_memory |= !copy;
    if (!copy)
        return text;
    for (const char *at = text.data, *end = at + text.size; at < end; at++) {
        at += is_escape(at, end);
        *out++ = *at;
    }
    return between(copy, out);
}

/* An apostrophe is a quote only if another one ends a word. */
static bool take_quoted(struct pair_splitter *splitter, struct view *text)
{
    const char *at = splitter->at + 1, *end = splitter->end;
    char quote = *splitter->at;
    if (quote != '"' && quote != '\'')
        return false;
    while (at < end && *at != quote)
        at += 1 + is_escape(at, end);
    splitter->unclosed |= at == end && quote == '"';
    if (at == end || (quote == '\'' && at + 1 < end && !blank_size(at + 1, end) && at[1] != '='))
        return false;
    *text = unescape(splitter, between(splitter->at + 1, at));
    splitter->at = at + 1;
    return true;
}

/* Brackets that do not span the whole value are part of a word, as in [H]O[H]. */
static bool take_bracketed(struct pair_splitter *splitter, struct view *text)
{
    const char *at = splitter->at, *end = splitter->end;
    size_t depth = 0;
    bool quoted = false;
    if (*at != '[' && *at != '{')
        return false;
    do {
        if (*at == '"')
            quoted = !quoted;
        else if (!quoted && (*at == '[' || *at == '{'))
            depth++;
        else if (!quoted && (*at == ']' || *at == '}'))
            depth--;
        at += is_escape(at, end) ? 2 : 1;
    } while (depth && at < end);
    if (depth || (at < end && !blank_size(at, end) && *at != ','))
        return false;
    *text = between(splitter->at, at);
    splitter->at = at;
    return true;
}

static bool takes_several(struct view key)
{
    return view_is_any_case(key, "lattice") || view_is_any_case(key, "pbc") ||
           view_is_any_case(key, "stress") || view_is_any_case(key, "virial");
}

/* A list that has lost its quotes, as in pbc=T T F, must not be read as its first item. */
static const char *skip_unquoted_items(const char *at, const char *end)
{
    for (;;) {
        const char *start = skip_blanks(at, end), *stop = skip_word(start, end);
        const char *after = skip_blanks(stop, end);
        struct view item = between(start, stop);
        double number;
        bool truth;
        if ((after < end && *after == '=') ||
            (!xyz_logicals(item, &truth, 1) && !xyz_numbers(item, &number, 1)))
            return at;
        at = stop;
    }
}

/* The end of a word, or of a number that starts it, as in "energy=-1.5,step=2" or "energy=-1.5;".
 */
static const char *end_value(const char *start, const char *stop)
{
    const char *at = start;
    double number;
    while (at < stop && *at != ',' && *at != ';')
        at++;
    bool ends =
        at < stop && (at + 1 == stop || (at[1] > '9' && memchr(at, '=', (size_t)(stop - at))));
    return ends && decimal_read(between(start, at), &number) ? at : stop;
}

/* Starts just after the equals sign. */
static void take_value(struct pair_splitter *splitter, bool spaced, struct xyz_pair *pair)
{
    const char *start = skip_blanks(splitter->at, splitter->end);
    bool detached = start != splitter->at;
    splitter->at = start;
    pair->spelling = XYZ_QUOTED;
    if (start == splitter->end || take_quoted(splitter, &pair->value))
        return;
    pair->spelling = XYZ_BRACKETED;
    if (take_bracketed(splitter, &pair->value))
        return;
    pair->spelling = XYZ_WORD;
    const char *stop = skip_word(start, splitter->end);
    if (detached && !spaced && memchr(start, '=', (size_t)(stop - start)))
        return; /* "a= b=2" gives a no value */
    splitter->at = takes_several(pair->key) ? skip_unquoted_items(stop, splitter->end)
                                            : end_value(start, stop);
    pair->value = between(start, splitter->at);
}

static struct xyz_pair take_pair(struct pair_splitter *splitter)
{
    const char *start = splitter->at, *end = splitter->end;
    struct xyz_pair pair = {.value = view_of("")};
    if (!take_quoted(splitter, &pair.key)) {
        const char *at = start + 1;
        while (at < end && !blank_size(at, end) && (*at != '=' || *start == '='))
            at++;
        pair.key = unescape(splitter, between(start, at));
        splitter->at = at;
    }
    const char *next = skip_blanks(splitter->at, end);
    if (next < end && *next == '=') {
        bool spaced = next != splitter->at;
        splitter->at = next + 1;
        take_value(splitter, spaced, &pair);
    }
    const char *at = skip_blanks(splitter->at, end);
    while (at < end && (*at == ',' || *at == ';'))
        at = skip_blanks(at + 1, end);
    splitter->at = at;
    return pair;
}

static void add_pair(struct xyz_pairs *pairs, struct xyz_pair pair)
{
    struct xyz_pair *slot = pairs->items, *end = slot + pairs->count;
    while (slot < end && !view_equals(slot->key, pair.key))
        slot++;
    pairs->has_repeats |= slot < end;
    if (slot == end)
        pairs->count++;
    else if (pair.spelling == XYZ_BARE_KEY)
        return;
    else if (slot->spelling != XYZ_BARE_KEY && !view_equals(slot->value, pair.value))
        pairs->clash = pair.key;
    *slot = pair;
}

/* In prose, such as "relaxed at T=300 by hand", only the pairs are keys. */
static void note_prose(struct view line, struct xyz_pairs *pairs)
{
    size_t valued = 0;
    for (size_t i = 0; i < pairs->count; i++)
        valued += pairs->items[i].spelling != XYZ_BARE_KEY;
    if (valued == pairs->count || xyz_pairs_find(pairs, "Properties") ||
        xyz_pairs_find(pairs, "Lattice"))
        return;
    pairs->comment = line;
    if (2 * valued >= pairs->count)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < pairs->count; i++)
        if (pairs->items[i].spelling != XYZ_BARE_KEY)
            pairs->items[kept++] = pairs->items[i];
    pairs->count = kept;
}

enum status xyz_pairs_parse(struct view line, struct arena *arena, struct xyz_pairs *pairs,
                            struct error *err)
{
    enum { FIRST_CAPACITY = 32 };
    *pairs = (struct xyz_pairs){0};
    if (!line.size || !memchr(line.data, '=', line.size)) {
        pairs->comment = line;
        return STATUS_OK;
    }
    const char *end = line.data + line.size;
    struct pair_splitter splitter = {skip_blanks(line.data, end), end, arena};
    size_t taken = 0;
    for (size_t capacity = 0; splitter.at < splitter.end && taken < XYZ_MAX_PAIRS; taken++) {
        if (pairs->count == capacity) {
            capacity = capacity ? 4 * capacity : FIRST_CAPACITY;
            struct xyz_pair *items = arena_alloc(arena, capacity * sizeof *items);
            if (!items)
                return error_no_memory(err);
            if (pairs->count)
                memcpy(items, pairs->items, pairs->count * sizeof *items);
            pairs->items = items;
        }
        add_pair(pairs, take_pair(&splitter));
    }
    if (splitter.no_memory)
        return error_no_memory(err);
    if (splitter.at < splitter.end)
        return error_set(err, STATUS_BAD_FILE,
                         "the line has more than %d keys; put a long list in quotes",
                         XYZ_MAX_PAIRS);
    if (!splitter.unclosed)
        note_prose(line, pairs);
    else if (view_contains_any_case(line, "properties=") ||
             view_contains_any_case(line, "lattice=") || view_contains_any_case(line, "energy="))
        return error_set(err, STATUS_BAD_FILE,
                         "a double quote is never closed; close it, or write it as \\\"");
    else
        *pairs = (struct xyz_pairs){.comment = line};
    return STATUS_OK;
}

struct xyz_pair *xyz_pairs_find(const struct xyz_pairs *pairs, const char *key)
{
    struct xyz_pair *found = NULL;
    size_t size = strlen(key);
    for (size_t i = 0; i < pairs->count; i++) {
        struct xyz_pair *pair = &pairs->items[i];
        if (pair->key.size != size || pair->spelling == XYZ_BARE_KEY)
            continue;
        if (!memcmp(pair->key.data, key, size))
            return pair;
        if (!found && view_is_any_case(pair->key, key))
            found = pair;
    }
    return found;
}

bool xyz_pairs_adjoin(const struct xyz_pair *pair, const struct xyz_pair *next)
{
    enum { LONGEST_BLANK = 3 };
    const char *end = pair->value.data + pair->value.size;
    uintptr_t gap = (uintptr_t)next->key.data - (uintptr_t)end;
    return gap && gap <= LONGEST_BLANK && blank_size(end, end + gap) == gap;
}
