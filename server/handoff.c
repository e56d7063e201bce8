/* Moves the work of a request between its event loop and a worker. */
#include "base/file.h"
#include "server/internal.h"

#include <fcntl.h>
#include <stdlib.h>

enum { MAX_LINGERING = 256 };

enum status handoff_try_in_loop(struct request *req, step_fn *step, struct error *err)
{
    req->in_loop = true;
    file_set_impatient(true);
    enum status status = step(req, err);
    file_set_impatient(false);
    req->in_loop = false;
    return status;
}

enum status request_may_block(const struct request *req, struct error *err)
{
    return req->in_loop ? error_set(err, STATUS_WOULD_BLOCK, "this needs a worker") : STATUS_OK;
}

static void run_step(struct errand *errand)
{
    struct request *req = (struct request *)errand;
    req->failed = req->step(req, &req->error) != STATUS_OK;
    MHD_resume_connection(req->http);
}

enum status handoff_to_worker(struct request *req, step_fn *step, struct error *err)
{
    if (!workers_reserve(&req->server->workers))
        return error_set(err, STATUS_BUSY, "the server has no thread to spare; try again");
    req->errand.run = run_step;
    req->step = step;
    MHD_suspend_connection(req->http);
    workers_run(&req->server->workers, &req->errand);
    return STATUS_OK;
}

struct lingerer {
    struct errand errand; /* first */
    struct server *server;
    struct connection connection;
};

static void linger(struct errand *errand)
{
    struct lingerer *lingerer = (struct lingerer *)errand;
    connection_linger(&lingerer->connection);
    connections_remove(&lingerer->server->connections, &lingerer->connection);
    file_close(&lingerer->connection.fd);
    lingerer->server->lingering--;
    free(lingerer);
}

void handoff_linger(struct request *req)
{
    struct server *server = req->server;
    struct lingerer *lingerer =
        server->lingering < MAX_LINGERING ? calloc(1, sizeof *lingerer) : NULL;
    int fd = lingerer ? fcntl(req->connection.fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd < 0 || !workers_reserve(&server->workers)) {
        file_close(&fd);
        free(lingerer);
        return;
    }
    lingerer->errand.run = linger;
    lingerer->server = server;
    server->lingering++;
    connections_add(&server->connections, &lingerer->connection, fd);
    workers_run(&server->workers, &lingerer->errand);
}
