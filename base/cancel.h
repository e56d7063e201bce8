/* How long work learns that it should stop. */
#pragma once

#include "base/error.h"

/* Is asked now and then whether the work should go on. */
struct cancel_check {
    enum status (*check)(void *state, struct error *err);
    void *state;
};
