#include "store/ingest/worker/placement.h"

#include "store/store.h"

#include <unistd.h>

static enum status look(const struct team *team, const char *path, struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    if (team->is_local || access(path, X_OK) || store_check_exists(path, err) != STATUS_OK)
        return STATUS_OK;
    gethostname(host, sizeof host - 1);
    return error_set(err, STATUS_CONFLICT,
                     "rank 0 must run on the store's host, but it finds no store in \"%s\" and "
                     "host %s has one; list that host first, or name another folder",
                     path, host);
}

enum status placement_check(const struct team *team, const char *path, struct error *err)
{
    struct bytes sent = {0}, missing = {0};
    if (team->local_count == team->size)
        return STATUS_OK;
    if (team_leads(team) && store_check_exists(path, err) != STATUS_OK)
        bytes_put(&sent, path, strlen(path) + 1);
    enum status status = team_send_to_all(team, &sent, &missing, err);
    if (status == STATUS_OK && missing.size)
        status = team_agree(team, look(team, missing.data, err), err);
    bytes_close(&sent);
    bytes_close(&missing);
    return status;
}
