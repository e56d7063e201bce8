/* The rows that both programs have in their tables of flags. */
#pragma once

#include "cli/flags.h"
#include "store/files/text_stream.h"

#define QUOTED(word) #word
#define TEXT_OF(macro) QUOTED(macro)

/* `at` is the offset of a struct inflation_limits in the options. */
/* clang-format off */
#define INFLATION_FLAGS(at)                                                                        \
    {"max-inflated", FLAG_SIZE, (at) + offsetof(struct inflation_limits, most_bytes), "SIZE",             \
     "the most text in one compressed file; 0 is no limit", TEXT_OF(DEFAULT_INFLATED_GIB) "G"},    \
    {"max-inflation", FLAG_NUMBER, (at) + offsetof(struct inflation_limits, most_ratio), "N",             \
     "the most that it may grow by, once past 128M; 0 is no limit", TEXT_OF(DEFAULT_INFLATION)}
/* clang-format on */
