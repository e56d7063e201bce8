/* The names nearest to one that is unknown, for a message. */
#pragma once

#include "base/view.h"

enum {
    SUGGEST_MOST = 4,
    SUGGEST_NAME_BYTES = 80,
    SUGGEST_LIST_SIZE = SUGGEST_MOST * (SUGGEST_NAME_BYTES + 4)
};

/* Start one as `{.wanted = name}`. It views the names that it is offered. */
struct suggestions {
    struct view wanted;
    size_t count;
    struct view names[SUGGEST_MOST];
    size_t distances[SUGGEST_MOST];
};

/* Nearness is in edits, ignoring case. A name that holds the wanted one is always near. */
void suggest_offer(struct suggestions *suggestions, struct view name);

/* The nearest, in quotes and with commas between. Returns `list`. */
const char *suggest_list(const struct suggestions *suggestions, char list[SUGGEST_LIST_SIZE]);
