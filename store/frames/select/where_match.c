/* Tries the terms of `where` on a group's columns, and gives a mask of the frames that match. */
#include "store/frames/select/where.h"

#include <math.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* It tries every frame, present or not, so that the loops have no branch. */
static uint64_t frames_between(const double *values, size_t count, double low, double high)
{
    uint64_t mask = 0;
    size_t i = 0;
#ifdef __SSE2__
    for (; i + 2 <= count; i += 2) {
        __m128d pair = _mm_loadu_pd(values + i);
        __m128d inside =
            _mm_and_pd(_mm_cmpge_pd(pair, _mm_set1_pd(low)), _mm_cmple_pd(pair, _mm_set1_pd(high)));
        mask |= (uint64_t)_mm_movemask_pd(inside) << i;
    }
#endif
    for (; i < count; i++)
        mask |= (uint64_t)(values[i] >= low && values[i] <= high) << i;
    return mask;
}

static uint64_t compare_numbers(const double *values, size_t count, double with, unsigned outcomes)
{
    if (outcomes == OUTCOMES_UNEQUAL)
        return ~frames_between(values, count, with, with);
    if (!(outcomes & OUTCOME_EQUAL))
        with = nextafter(with, outcomes == OUTCOME_LESS ? -INFINITY : INFINITY);
    return frames_between(values, count, outcomes & OUTCOME_LESS ? -INFINITY : with,
                          outcomes & OUTCOME_GREATER ? INFINITY : with);
}

static uint64_t frames_with(const struct columns *columns, enum column_kind kind, struct view name,
                            double value)
{
    double values[GROUP_MAX_FRAMES];
    struct column column = columns_find(columns, kind, name);
    if (!column.present)
        return 0;
    column_numbers(&column, values);
    return column.present & compare_numbers(values, columns->frames, value, OUTCOME_EQUAL);
}

static uint64_t frames_of_formula(const struct columns *columns, const struct composition *formula)
{
    uint64_t mask = UINT64_MAX, total = 0;
    for (size_t i = 0; mask && i < formula->count; i++) {
        int number = formula->numbers[i];
        total += formula->atoms[number];
        mask &= frames_with(columns, COLUMN_ELEMENT, view_of(element_symbol(number)),
                            (double)formula->atoms[number]);
    }
    return mask & frames_with(columns, COLUMN_NATOMS, (struct view){0}, (double)total);
}

/* The frames whose formula, pbc, trajectory or hash is the term's. */
static uint64_t frames_of_text(const struct where_term *term, const struct column_group *group)
{
    uint64_t mask = 0;
    switch (term->key.kind) {
    case KEY_FORMULA:
        return frames_of_formula(&group->columns, term->formula);
    case KEY_PBC:
        return frames_with(&group->columns, COLUMN_PBC, (struct view){0}, term->number);
    case KEY_TRAJECTORY:
        return view_matches_glob(group->trajectory, term->text) ? UINT64_MAX : 0;
    default:
        for (size_t i = 0; i < group->columns.frames; i++)
            mask |= (uint64_t)hash_equals(columns_hash(&group->columns, i), term->hash) << i;
        return mask;
    }
}

static uint64_t match_strings(const struct where_term *term, const struct column *strings,
                              uint64_t mask)
{
    uint64_t matches = 0;
    if (term->is_number && where_term_orders(term))
        return 0;
    for (; mask; mask &= mask - 1) {
        int order = view_compare(column_string(strings, __builtin_ctzll(mask)), term->text);
        if (term->outcomes & (order < 0 ? OUTCOME_LESS : order ? OUTCOME_GREATER : OUTCOME_EQUAL))
            matches |= mask & -mask;
    }
    return matches;
}

static uint64_t frames_having(const struct frame_key *key, const struct column_group *group)
{
    struct frame_key_values values;
    if (key->kind == KEY_ELEMENT)
        return columns_find(&group->columns, COLUMN_ELEMENT, key->name).present;
    frame_key_load(key, group, &values);
    return values.numbers | values.bools | values.texts | values.others;
}

static uint64_t match_glob(const struct where_term *term, const struct column_group *group,
                           uint64_t mask)
{
    struct frame_key_values values;
    char buffer[FORMULA_SIZE];
    uint64_t matches = frames_having(&term->whole, group);
    frame_key_load(&term->key, group, &values);
    for (mask &= values.texts; mask; mask &= mask - 1) {
        struct view text =
            frame_key_text(&term->key, group, &values, __builtin_ctzll(mask), buffer);
        if (view_matches_glob(text, term->text))
            matches |= mask & -mask;
    }
    return matches;
}

static uint64_t match_term(const struct where_term *term, const struct column_group *group,
                           uint64_t mask)
{
    if (term->is_glob)
        return match_glob(term, group, mask);
    if (term->is_negated)
        return ~frames_having(&term->key, group);
    if (!term->outcomes)
        return frames_having(&term->key, group);
    if (frame_key_type(&term->key) == KEY_IS_TEXT) {
        uint64_t same = frames_of_text(term, group);
        return term->outcomes == OUTCOME_EQUAL ? same : ~same;
    }
    struct frame_key_values values;
    if (frame_key_type(&term->key) == KEY_IS_MIXED)
        memset(values.number, 0, sizeof values.number); /* booleans fill only their own places */
    frame_key_load(&term->key, group, &values);
    if (term->is_number)
        frame_key_take_not_finite(&term->key, mask, &values);
    uint64_t numeric = values.numbers | values.bools;
    uint64_t matches = match_strings(term, &values.strings, values.texts & mask);
    if (term->is_number && numeric)
        matches |= numeric & compare_numbers(values.number, group->columns.frames, term->number,
                                             term->outcomes);
    if (term->outcomes & OUTCOME_APART)
        matches |= values.others | (term->is_number ? 0 : numeric);
    return matches;
}

/* With `by_name`, every term but those on the trajectory is taken to hold. */
static uint64_t evaluate(const struct where *where, const struct column_group *group, uint64_t mask,
                         bool by_name)
{
    uint64_t any = 0, all = mask;
    for (const struct where_term *term = where->first; term && mask; term = term->next) {
        if (all && (!by_name || (term->key.kind == KEY_TRAJECTORY && term->outcomes)))
            all &= match_term(term, group, all);
        if (term->joint == JOINT_AND)
            continue;
        any |= all;
        if (term->joint == JOINT_END) {
            mask = any;
            any = 0;
        }
        all = mask & ~any;
    }
    return mask;
}

uint64_t where_match(const struct where *where, const struct column_group *group, uint64_t mask)
{
    return evaluate(where, group, mask, false);
}

bool where_admits(const struct where *where, struct view trajectory)
{
    return evaluate(where, &(struct column_group){.trajectory = trajectory}, 1, true);
}
