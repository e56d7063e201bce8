/* Parses the text of `where` into terms. */
#include "base/number.h"
#include "store/frames/select/where.h"

#include <ctype.h>

#define SIGNS "=!<>"

static const struct {
    const char *sign;
    unsigned outcomes;
} COMPARISONS[] = {
    {"=", OUTCOME_EQUAL},   {"!=", OUTCOMES_UNEQUAL},
    {"<", OUTCOME_LESS},    {"<=", OUTCOME_LESS | OUTCOME_EQUAL},
    {">", OUTCOME_GREATER}, {">=", OUTCOME_GREATER | OUTCOME_EQUAL},
};

#define refuse(err, ...) error_set(err, STATUS_BAD_REQUEST, __VA_ARGS__)

enum status where_blame(const struct where_term *term, struct error *err)
{
    return error_context(err, "where: in the term \"%.*s\"", VIEW_ARGS(term->source));
}

static struct view take_while(struct view *rest, size_t skip, const char *characters)
{
    struct view taken = {rest->data, skip};
    while (taken.size < rest->size && strchr(characters, rest->data[taken.size]))
        taken.size++;
    *rest = view_after(*rest, taken.size);
    return taken;
}

static enum status parse_formula(struct where_term *term, struct arena *arena, struct error *err)
{
    struct composition *formula = arena_array(arena, 1, sizeof *formula);
    if (!formula)
        return error_no_memory(err);
    for (struct view rest = term->text; rest.size;) {
        int number = element_find(take_while(&rest, 1, "abcdefghijklmnopqrstuvwxyz"));
        struct view digits = take_while(&rest, 0, "0123456789");
        uint64_t atoms = 1;
        if (number < 0 || (digits.size && !view_to_u64(digits, &atoms)) || atoms > UINT32_MAX)
            return refuse(err, "a formula is element symbols, each with any count, such as H2O");
        composition_add(formula, number, atoms);
    }
    term->formula = formula;
    return STATUS_OK;
}

static enum status parse_pbc(struct where_term *term, struct error *err)
{
    bool is_valid = term->text.size == 3;
    for (unsigned axis = 0; is_valid && axis < 3; axis++) {
        int letter = toupper((unsigned char)term->text.data[axis]);
        is_valid = letter == 'T' || letter == 'F';
        term->number += (unsigned)(letter == 'T') << axis;
    }
    return is_valid ? STATUS_OK : refuse(err, "pbc is a T or an F for each axis, such as TTF");
}

static enum status parse_text(struct where_term *term, struct arena *arena, struct error *err)
{
    if (where_term_orders(term))
        return refuse(err, "%.*s takes only = and !=", VIEW_ARGS(term->key.spelling));
    if (term->key.kind == KEY_FORMULA)
        return parse_formula(term, arena, err);
    if (term->key.kind == KEY_PBC)
        return parse_pbc(term, err);
    if (term->key.kind == KEY_HASH && !hash_from_hex(term->text, &term->hash))
        return refuse(err, "a hash has 32 hex digits");
    return STATUS_OK;
}

static bool parse_truth(struct view text, double *value)
{
    *value = view_is_any_case(text, "true") || view_is_any_case(text, "t");
    return *value > 0 || view_is_any_case(text, "false") || view_is_any_case(text, "f");
}

static enum status parse_value(struct where_term *term, bool is_quoted, struct arena *arena,
                               struct error *err)
{
    switch (frame_key_type(&term->key)) {
    case KEY_IS_FLAG:
        return refuse(err, "%.*s has no value to compare; alone, it keeps the frames that have it",
                      VIEW_ARGS(term->key.spelling));
    case KEY_IS_TEXT:
        return parse_text(term, arena, err);
    case KEY_IS_MIXED:
        term->is_number =
            !is_quoted && (number_parse_double(term->text, &term->number) ||
                           (!where_term_orders(term) && parse_truth(term->text, &term->number)));
        return STATUS_OK;
    default:
        term->is_number = true;
        return number_parse_double(term->text, &term->number)
                   ? STATUS_OK
                   : refuse(err, "\"%.*s\" is not a number", VIEW_ARGS(term->text));
    }
}

static enum status refuse_rest(struct view rest, struct error *err)
{
    return refuse(err,
                  "\"%.*s\" is unexpected; a term is KEY, !KEY, KEY<VALUE or KEY~GLOB, a comma is "
                  "AND, a bar is "
                  "OR, odd characters go in double quotes, and in a URL a plus is %%2B",
                  VIEW_ARGS(rest));
}

/* Sets `is_glob` if the whole term is a key, a `~` and a glob. */
static enum status parse_glob(struct where_term *term, struct arena *arena, struct error *err)
{
    struct view rest = term->source, name, glob;
    bool is_quoted;
    TRY(frame_key_take_word(&rest, SIGNS "~", arena, &name, &is_quoted, err));
    if ((!name.size && !is_quoted) || !view_starts_with(rest, view_of("~")))
        return STATUS_OK;
    rest = view_after(rest, 1);
    TRY(frame_key_take_word(&rest, SIGNS, arena, &glob, &is_quoted, err));
    if (rest.size || (!glob.size && !is_quoted))
        return STATUS_OK;
    term->is_glob = true;
    term->key = frame_key_named(name);
    term->whole = frame_key_named(term->source);
    term->text = glob;
    return STATUS_OK;
}

static enum status parse_term(struct where_term *term, struct arena *arena, struct error *err)
{
    struct view rest = term->source, name;
    bool is_quoted;
    TRY(parse_glob(term, arena, err));
    if (term->is_glob)
        return STATUS_OK;
    term->is_negated = rest.data[0] == '!';
    rest = view_after(rest, term->is_negated);
    TRY(frame_key_take_word(&rest, SIGNS, arena, &name, &is_quoted, err));
    if (!name.size && !is_quoted)
        return refuse(err, "it has no key; write a term such as energy<-10 or Cu");
    term->key = frame_key_named(name);
    if (!rest.size)
        return STATUS_OK;
    struct view sign = take_while(&rest, 0, SIGNS);
    if (!sign.size)
        return refuse_rest(rest, err);
    if (term->is_negated)
        return refuse(err, "! goes only before a bare key, as in !forces; to compare, use !=");
    for (size_t i = 0; i < COUNT_OF(COMPARISONS); i++)
        if (view_is(sign, COMPARISONS[i].sign))
            term->outcomes = COMPARISONS[i].outcomes;
    if (!term->outcomes)
        return refuse(err, "\"%.*s\" is no comparison; use = != < <= > or >=", VIEW_ARGS(sign));
    TRY(frame_key_take_word(&rest, "=<>", arena, &term->text, &is_quoted, err));
    if (rest.size)
        return refuse_rest(rest, err);
    if (!term->text.size && !is_quoted)
        return refuse(err, "it has no value after the %.*s", VIEW_ARGS(sign));
    return parse_value(term, is_quoted, arena, err);
}

/* Up to the first comma or bar outside quotes. */
static size_t term_size(struct view text)
{
    bool in_quotes = false;
    for (size_t at = 0; at < text.size; at++) {
        char c = text.data[at];
        if (!in_quotes && (c == ',' || c == '|'))
            return at;
        if (c == '"')
            in_quotes = !in_quotes;
        else if (in_quotes && c == '\\')
            at++;
    }
    return text.size;
}

enum status where_add(struct where *where, struct view text, struct arena *arena, struct error *err)
{
    for (size_t at = 0; at <= text.size; at++) {
        if (++where->count > WHERE_MOST_TERMS)
            return error_set(err, STATUS_TOO_LARGE, "where takes at most %d terms in all",
                             WHERE_MOST_TERMS);
        struct where_term *term = arena_array(arena, 1, sizeof *term);
        if (!term)
            return error_no_memory(err);
        size_t size = term_size(view_after(text, at));
        term->source = view_trim((struct view){text.data + at, size});
        if (!term->source.size)
            return refuse(err,
                          "where: \"%.*s\" has an empty term at character %zu; write terms such "
                          "as Cu>2,H,energy<-10",
                          VIEW_ARGS(text), at + 1);
        if (parse_term(term, arena, err) != STATUS_OK)
            return where_blame(term, err);
        at += size;
        term->joint = at == text.size ? JOINT_END : text.data[at] == '|' ? JOINT_OR : JOINT_AND;
        if (where->last)
            where->last->next = term;
        else
            where->first = term;
        where->last = term;
    }
    return STATUS_OK;
}
