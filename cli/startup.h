/* What a server tells its operator as it starts. */
#pragma once

#include "server/daemon/listener.h"
#include "server/daemon/server.h"
#include "store/core/store.h"

/* The URL goes to the standard output, and all else to the standard error. */
void startup_tell_address(const struct listener *listener, const struct server_config *config);

/* The files that a scan will pass over in silence, because they failed before. */
void startup_tell_refusals(const struct store *store);

void startup_tell_contents(const struct store *store);
