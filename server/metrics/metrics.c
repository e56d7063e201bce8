/* Writes metrics in Prometheus's text format. */
#include "server/metrics/metrics.h"

#include <inttypes.h>

void metrics_put_heading(struct bytes *out, const char *name, const char *type, const char *help)
{
    bytes_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metrics_put(struct bytes *out, const char *name, const char *help, uint64_t value)
{
    bool counts = view_ends_with_any_case(view_of(name), "_total");
    metrics_put_heading(out, name, counts ? "counter" : "gauge", help);
    bytes_printf(out, "%s %" PRIu64 "\n", name, value);
}
