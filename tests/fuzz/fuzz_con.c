/* A file of CON frames. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/text_checks.h"

bool fuzz_one(struct view input, struct arena *arena)
{
    return check_round_trip(input, FORMAT_CON, arena);
}
