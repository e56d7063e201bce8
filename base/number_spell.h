/* The text of many doubles at once, which is what number_put_real() gives for each. */
#pragma once

#include "base/view.h"

/* A number's text is shorter than this, and this many bytes can be read from its start. */
enum { NUMBER_SPELL_BYTES = 32 };

struct number_room {
    char data[2 * NUMBER_SPELL_BYTES];
};

/* Each text lies in the room of the same index. It may be "nan", "inf" or "-inf". */
void number_spell(const double *values, size_t count, struct number_room *rooms,
                  struct view *texts);
