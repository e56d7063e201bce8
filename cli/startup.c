/* The lines that a server prints as it starts: its address, the files it refused, and what it
 * holds. */
#include "cli/startup.h"

#include "base/log.h"
#include "store/core/totals.h"
#include "store/records/source.h"

#include <inttypes.h>

enum { MOST_NAMED = 10 };

void startup_tell_address(const struct listener *listener, const struct server_config *config)
{
    const struct access *access = &config->access;
    log_line(stdout, "listening on %s", listener->url);
    log_line(stderr, "access: %s", access_summary(access));
    if (access->is_exposed && !config->tls_key &&
        (access->read_token.size || access->write_token.size))
        log_line(stderr, "warning: tokens cross the network in the clear; use --tls-cert, or a "
                         "proxy that has TLS");
}

void startup_tell_refusals(const struct store *store)
{
    struct txn txn;
    struct error ignored; /* the scan reports a catalog that cannot be read */
    struct source source;
    uint64_t count = 0;
    if (txn_read(store->catalog, &txn, &ignored) != STATUS_OK)
        return;
    struct db_cursor cursor = {.txn = &txn, .table = TABLE_SOURCES};
    while (db_cursor_next(&cursor))
        if (source_decode(cursor.value, &source, &ignored) == STATUS_OK && source.failed &&
            source.fingerprint && *source.relative && count++ < MOST_NAMED)
            log_line(stderr, "refused before: %s", source.relative);
    db_cursor_finish(&cursor, STATUS_OK, &ignored);
    txn_close(&txn);
    if (count)
        log_line(stderr,
                 "files refused before: %" PRIu64
                 "; /v1/jobs says why, and each is tried again when it changes",
                 count);
}

void startup_tell_contents(const struct store *store)
{
    struct store_totals totals;
    struct error err;
    if (totals_read(store, &totals, &err) != STATUS_OK)
        log_line(stderr, "slabd: %s", err.message);
    else
        log_line(stderr, "ready: %" PRIu64 " model%s and %" PRIu64 " trajector%s in %s",
                 totals.models, totals.models == 1 ? "" : "s", totals.trajectories,
                 totals.trajectories == 1 ? "y" : "ies", store->path);
}
