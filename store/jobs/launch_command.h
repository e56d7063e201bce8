/* The words and the environment that a launcher is started with. */
#pragma once

#include "base/arena.h"
#include "store/jobs/launch_folder.h"
#include "store/jobs/launcher.h"

/* Both lists end in NULL, and live in the arena. */
struct launch_command {
    char **arguments;
    char **variables;
};

/* For the launcher that the user has named. It may reach other hosts, so nothing is chosen for it.
 */
enum status launch_command_custom(const struct launch *launch, struct arena *arena,
                                  struct launch_command *command, struct error *err);

/* Asks mpirun which MPI it belongs to. `folder` is the launch's own. */
enum status launch_command_version(const char *folder, struct arena *arena,
                                   struct launch_command *command, struct error *err);

/* For the mpirun that gave `version` as its answer, with all ranks on this host. */
enum status launch_command_local(const struct launch *launch, const char *version,
                                 const struct launch_folder *folder, struct arena *arena,
                                 struct launch_command *command, struct error *err);
