/* Ranks names by their Levenshtein distance from the wanted one, and keeps the nearest few. */
#include "base/suggest.h"

#include <ctype.h>
#include <stdio.h>

enum { SHORTEST_PART = 3, DISTANCE_OF_PART = 2 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static struct view fold(struct view name, char out[SUGGEST_NAME_BYTES])
{
    size_t size = least(name.size, SUGGEST_NAME_BYTES);
    for (size_t i = 0; i < size; i++)
        out[i] = (char)tolower((unsigned char)name.data[i]);
    return (struct view){out, size};
}

static size_t count_edits(struct view a, struct view b)
{
    size_t row[SUGGEST_NAME_BYTES + 1] = {0};
    for (size_t j = 0; j <= b.size; j++)
        row[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size; j++) {
            size_t replaced = diagonal + (a.data[i] != b.data[j]);
            diagonal = row[j + 1];
            row[j + 1] = least(replaced, least(row[j], diagonal) + 1);
        }
    }
    return row[b.size];
}

static size_t distance_between(struct view wanted, struct view name)
{
    char first[SUGGEST_NAME_BYTES], second[SUGGEST_NAME_BYTES];
    wanted = fold(wanted, first);
    name = fold(name, second);
    bool holds = wanted.size >= SHORTEST_PART && memmem(second, name.size, first, wanted.size);
    return least(count_edits(wanted, name), holds ? DISTANCE_OF_PART : SIZE_MAX);
}

void suggest_offer(struct suggestions *suggestions, struct view name)
{
    for (size_t i = 0; i < suggestions->count; i++)
        if (view_equals(suggestions->names[i], name))
            return;
    size_t distance = distance_between(suggestions->wanted, name);
    if (suggestions->count < SUGGEST_MOST)
        suggestions->count++;
    else if (distance >= suggestions->distances[SUGGEST_MOST - 1])
        return;
    size_t at = suggestions->count - 1; /* a new place, or that of the farthest name */
    for (; at && suggestions->distances[at - 1] > distance; at--) {
        suggestions->names[at] = suggestions->names[at - 1];
        suggestions->distances[at] = suggestions->distances[at - 1];
    }
    suggestions->names[at] = name;
    suggestions->distances[at] = distance;
}

const char *suggest_list(const struct suggestions *suggestions, char list[SUGGEST_LIST_SIZE])
{
    char *end = list;
    *end = '\0';
    /* Beside a near name, far ones would only distract. */
    for (size_t i = 0;
         i < suggestions->count && suggestions->distances[i] <= suggestions->distances[0] + 2; i++)
        end += sprintf(end, "%s\"%.*s\"", i ? ", " : "",
                       (int)least(suggestions->names[i].size, SUGGEST_NAME_BYTES),
                       suggestions->names[i].data);
    return list;
}
