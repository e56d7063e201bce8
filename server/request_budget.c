/* Bounds a handler's work: by its client's presence, and by the pool's cap on what it allocates. */
#include "base/clock.h"
#include "base/cpu.h"
#include "server/request_state.h"

#include <poll.h>

enum {
    UNCHARGED_BYTES = 256 * 1024,
    UNPOLLED_MS = 1000,
    POLL_MS = 50,
    RETRY_MS = 10,
    TURN_MS = 2000
};

/* Once a reply has begun, a client that has gone resets the connection, which poll() always tells.
 */
static enum status poll_client(const struct request *req, int wait_ms, struct error *err)
{
    struct pollfd client = {.fd = req->client_fd, .events = req->answered ? 0 : POLLRDHUP};
    if (poll(&client, 1, wait_ms) > 0)
        return error_set(err, STATUS_CANCELLED, "the client closed its side of the connection");
    return STATUS_OK;
}

static bool charge_up_to(struct request *req, size_t bytes)
{
    if (bytes <= req->budget.charged_bytes + UNCHARGED_BYTES)
        return true;
    if (!pool_charge(req->environment->pool, bytes - req->budget.charged_bytes))
        return false;
    req->budget.charged_bytes = bytes;
    return true;
}

/* A client that only closed its sending side looks the same, so short work is always finished. */
enum status request_check_client(struct request *req, struct error *err)
{
    uint64_t now = clock_ms();
    if (now < req->started_us / 1000 + UNPOLLED_MS || now < req->budget.next_poll_ms)
        return STATUS_OK;
    req->budget.next_poll_ms = now + POLL_MS;
    return poll_client(req, 0, err);
}

enum status request_may_continue(struct request *req, struct error *err)
{
    if (req->on_worker)
        cpu_yield();
    TRY(request_check_client(req, err));
    size_t bytes = req->arena.bytes;
    bytes -= bytes < req->budget.overdraft_bytes ? bytes : req->budget.overdraft_bytes;
    return charge_up_to(req, bytes) ? STATUS_OK : error_pool_full(err);
}

/* Half the pool at most, so that the request's own window still fits. */
static bool try_reserve(struct request *req, size_t bytes)
{
    struct request_environment *environment = req->environment;
    if (!req->budget.overdraft_bytes) {
        if (bytes <= environment->config.pool_bytes / 2 && charge_up_to(req, bytes))
            return true;
        if (atomic_exchange(&environment->is_overdrawn, true))
            return false;
    }
    if (bytes > req->budget.overdraft_bytes)
        req->budget.overdraft_bytes = bytes;
    return true;
}

enum status request_reserve(struct request *req, size_t bytes, struct error *err)
{
    TRY(request_check_client(req, err));
    if (bytes <= req->budget.charged_bytes + UNCHARGED_BYTES)
        return STATUS_OK;
    TRY(request_may_block(req, err));
    /* A reply that has begun can only be cut short, so it waits much longer. */
    uint64_t deadline =
        clock_ms() + (req->answered ? req->environment->config.client_timeout_ms : TURN_MS);
    while (!try_reserve(req, bytes)) {
        if (clock_ms() > deadline)
            return error_set(err, STATUS_BUSY,
                             "this needs %zu MiB, which the pool does not have, and such requests "
                             "take turns; try again, or raise the server's --pool-bytes",
                             (bytes >> 20) + 1);
        TRY(poll_client(req, RETRY_MS, err));
    }
    return STATUS_OK;
}

void request_release_budget(struct request *req)
{
    if (req->budget.charged_bytes)
        pool_refund(req->environment->pool, req->budget.charged_bytes);
    if (req->budget.overdraft_bytes)
        req->environment->is_overdrawn = false;
}

static void return_loan(void *loan)
{
    pooled_bytes_close(loan);
}

void *request_borrow(struct request *req, size_t *bytes)
{
    enum { SHARES = 64 };
    struct error ignored;
    struct pool *pool = req->environment->pool;
    size_t share = pool_stats(pool).cap_bytes / SHARES;
    struct pooled_bytes *loan = arena_alloc(&req->arena, sizeof *loan);
    if (!loan)
        return NULL;
    *bytes = *bytes < share ? *bytes : share;
    *loan = (struct pooled_bytes){.pool = pool, .buffer = pool_take(pool, *bytes)};
    if (!loan->buffer || arena_defer(&req->arena, return_loan, loan, &ignored) != STATUS_OK)
        return NULL;
    return loan->buffer->data;
}
