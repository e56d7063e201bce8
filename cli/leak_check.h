/* Open MPI leaks as it starts and as it ends, so a sanitized program checks only what lies between.
 * Include this in the file that has main(). */
#pragma once

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define IF_SANITIZED(call) call

/* PMIx leaks in a thread of its own. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libpmix.so\n";
}

/* To match those leaks it would first load the names of all functions, which takes longer than a
 * small job. ASAN_OPTIONS=symbolize=1 puts the names back into a report. */
const char *__lsan_default_options(void)
{
    return "print_suppressions=0:symbolize=0";
}
#else
#define IF_SANITIZED(call)
#endif
