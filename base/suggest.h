/* The names nearest to one that is unknown, for a message. */
#pragma once

#include "base/view.h"

enum { NEAR_MOST = 4, NEAR_NAME_BYTES = 80, NEAR_LIST_SIZE = NEAR_MOST * (NEAR_NAME_BYTES + 4) };

/* Start one as `{.wanted = name}`. It views the names that it is offered. */
struct near {
    struct view wanted;
    size_t count;
    struct view names[NEAR_MOST];
    size_t distances[NEAR_MOST];
};

/* Nearness is in edits, ignoring case. A name that holds the wanted one is always near. */
void near_offer(struct near *near, struct view name);

/* The nearest, in quotes and with commas between. Returns `list`. */
const char *near_list(const struct near *near, char list[NEAR_LIST_SIZE]);
