/* GET /metrics: the server's own figures, and those of the store, the jobs and the caches. */
#include "api/service/metrics.h"

#include "api/request/context.h"
#include "server/daemon/server.h"
#include "server/metrics/metrics.h"
#include "server/reply.h"
#include "store/core/totals.h"
#include "store/records/job_report.h"

struct cache_totals {
    uint64_t caches, stopped;
    struct cache_counts counts;
};

static void add_cache(void *state, const struct cache_description *cache)
{
    struct cache_totals *totals = state;
    totals->caches++;
    totals->stopped += cache->error != NULL;
    totals->counts.samples += cache->counts.samples;
    totals->counts.bytes += cache->counts.bytes;
    totals->counts.hits += cache->counts.hits;
    totals->counts.misses += cache->counts.misses;
}

/* Summed, as users name the caches and may make thousands. Deleting one lowers the hits, so they
 * are no counter. */
static void put_caches(struct caches *caches, struct bytes *out)
{
    struct cache_totals totals = {0};
    struct error ignored;
    if (caches_exist(caches) &&
        caches_describe(caches, NULL, add_cache, &totals, &ignored) != STATUS_OK)
        return;
    metrics_put(out, "slabd_caches", "Sample caches.", totals.caches);
    metrics_put(out, "slabd_caches_stopped", "Caches that an error has stopped.", totals.stopped);
    metrics_put(out, "slabd_cache_samples", "Samples in all caches.", totals.counts.samples);
    metrics_put(out, "slabd_cache_bytes", "Bytes of those samples.", totals.counts.bytes);
    metrics_put(out, "slabd_cache_hits", "Reads that found their sample.", totals.counts.hits);
    metrics_put(out, "slabd_cache_misses", "Reads that did not.", totals.counts.misses);
}

static void put_jobs(struct queue *queue, struct bytes *out)
{
    struct queue_stats jobs = queue_stats(queue);
    metrics_put(out, "slabd_ready", "1 once the start-up scan has ended.", queue_is_ready(queue));
    metrics_put(out, "slabd_jobs_queued", "Jobs that wait.", jobs.waiting);
    metrics_put(out, "slabd_jobs_running", "Jobs that have been launched.", jobs.running);
    metrics_put_heading(out, "slabd_jobs_total", "counter", "Jobs that have ended, by state.");
    for (enum job_state state = JOB_DONE; state <= JOB_CANCELLED; state++)
        bytes_printf(out, "slabd_jobs_total{state=\"%s\"} %u\n", job_state_name(state),
                     jobs.ended[state]);
}

/* A store that cannot be read must not take the other metrics with it. */
static void put_store(const struct store *store, struct bytes *out)
{
    struct store_totals totals;
    struct error ignored;
    if (totals_read(store, &totals, &ignored) != STATUS_OK)
        return;
    metrics_put(out, "slabd_store_models", "Models.", totals.models);
    metrics_put(out, "slabd_store_trajectories", "Trajectories.", totals.trajectories);
    metrics_put(out, "slabd_store_groups", "Groups of frames.", totals.groups);
    metrics_put(out, "slabd_store_bytes", "The catalog and the shards on disk.", totals.bytes);
    metrics_put(out, "slabd_store_free_bytes", "Room left on their disk.", totals.free_bytes);
}

static void put_selections(struct window_cache *windows, struct bytes *out)
{
    struct window_cache_stats orders = window_cache_stats(windows);
    metrics_put(out, "slabd_selection_sorts_total", "Scans that put a selection in order.",
                orders.windows_made);
    metrics_put(out, "slabd_selection_kept_bytes", "Memory that holds the order of selections.",
                orders.kept_bytes);
}

enum status get_metrics(struct request *req, struct error *err)
{
    const struct api *api = api_of(req);
    struct bytes text = {0};
    server_put_metrics(req, &text);
    put_selections(api->pager.windows, &text);
    put_caches(api->caches, &text);
    put_jobs(api->queue, &text);
    put_store(api->store, &text);
    enum status status = bytes_status(&text, err);
    struct view copy = {arena_copy(request_arena(req), bytes_view(&text)), text.size};
    bytes_close(&text);
    TRY(status);
    return copy.data ? reply_constant(req, METRICS_CONTENT_TYPE, copy, err) : error_no_memory(err);
}
