/* Reads the system's date, and writes one for a reply. */
#include "base/timestamp.h"

#include <time.h>

uint64_t timestamp_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

json_t *timestamp_to_json(uint64_t ms)
{
    char seconds[32];
    struct tm parts;
    time_t whole = (time_t)(ms / 1000);
    if (!ms)
        return json_null();
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&whole, &parts));
    return json_sprintf("%s.%03uZ", seconds, (unsigned)(ms % 1000));
}
