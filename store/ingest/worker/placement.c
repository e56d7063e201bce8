/* Asks the other hosts whether they have the store that rank 0 lacks. */
#include "store/ingest/worker/placement.h"

#include "store/core/store.h"

#include <unistd.h>

static enum status check_this_host(const struct comm *comm, const char *path, struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    if (comm->is_local || access(path, X_OK) || store_check_exists(path, err) != STATUS_OK)
        return STATUS_OK;
    gethostname(host, sizeof host - 1);
    return error_set(err, STATUS_CONFLICT,
                     "rank 0 must run on the store's host, but it finds no store in \"%s\" and "
                     "host %s has one; list that host first, or name another folder",
                     path, host);
}

enum status placement_check(const struct comm *comm, const char *path, struct error *err)
{
    struct bytes sent = {0}, missing = {0};
    if (comm->local_count == comm->size)
        return STATUS_OK;
    if (comm_is_leader(comm) && store_check_exists(path, err) != STATUS_OK)
        bytes_put(&sent, path, strlen(path) + 1);
    enum status status = comm_send_to_all(comm, &sent, &missing, err);
    if (status == STATUS_OK && missing.size)
        status = comm_agree(comm, check_this_host(comm, missing.data, err), err);
    bytes_close(&sent);
    bytes_close(&missing);
    return status;
}
