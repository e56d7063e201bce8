/* Knows each MPI's flags, and the variables that keep its files in the launch's folder. */
#include "store/jobs/launch_command.h"

#include <stdlib.h>
#include <unistd.h>

/* Shared memory only, and no search for other hosts: Open MPI then starts in a tenth of the usual
 * time. The single-copy mechanisms need a permission that containers lack. */
#define OPEN_MPI_4                                                                                 \
    "mpirun --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none "        \
    "--mca plm isolated --mca odls_base_sigkill_timeout 0 --bind-to none --oversubscribe"
#define OPEN_MPI_5                                                                                 \
    "mpirun --mca pml ob1 --mca btl self,sm --mca smsc ^cma,knem,xpmem "                           \
    "--mca btl_sm_segment_size 4194304 --host localhost --bind-to none --map-by :OVERSUBSCRIBE"

/* The first row whose glob matches what `mpirun --version` prints. */
static const struct {
    const char *version, *command;
} LAUNCHERS[] = {
    {"*(Open MPI) 3.*", OPEN_MPI_4},
    {"*(Open MPI) 4.*", OPEN_MPI_4},
    {"*(Open MPI) *", OPEN_MPI_5},
    {"*HYDRA*", "mpirun -launcher fork -hosts localhost"}, /* MPICH */
    {"*", "mpirun"},
};

static const char *const FOLDER_VARIABLES[] = {"TMPDIR", "OMPI_MCA_btl_vader_backing_directory",
                                               "OMPI_MCA_btl_sm_backing_directory",
                                               "UCX_POSIX_DIR"};

enum { MAX_ADDED_VARIABLES = COUNT_OF(FOLDER_VARIABLES) + 8 };

static enum status set_arguments(const char *launcher, const char *const *ending,
                                 size_t ending_count, struct arena *arena,
                                 struct launch_command *command, struct error *err)
{
    char *words = arena_copy(arena, view_of(launcher)), *rest;
    command->arguments = arena_array(arena, strlen(launcher) + ending_count + 1, sizeof(char *));
    if (!words || !command->arguments)
        return error_no_memory(err);
    size_t count = 0;
    for (char *word = strtok_r(words, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        command->arguments[count++] = word;
    memcpy(command->arguments + count, ending, ending_count * sizeof *ending);
    return STATUS_OK;
}

/* Replaces the variable, or adds it. */
static enum status set_variable(char **variables, const char *name, const char *value,
                                struct arena *arena, struct error *err)
{
    char *setting = arena_printf(arena, "%s=%s", name, value);
    if (!setting)
        return error_no_memory(err);
    while (*variables && strncmp(*variables, setting, strlen(name) + 1) != 0)
        variables++;
    *variables = setting;
    return STATUS_OK;
}

/* The server's own variables stay behind: they hold its tokens, and the job's file says it all. */
static enum status set_variables(const char *folder, struct arena *arena,
                                 struct launch_command *command, struct error *err)
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **variables = arena_array(arena, count + MAX_ADDED_VARIABLES + 1, sizeof *variables);
    if (!variables)
        return error_no_memory(err);
    command->variables = variables;
    for (size_t i = 0; i < count; i++)
        if (!view_starts_with(view_of(environ[i]), view_of("SLABD_")))
            variables[kept++] = environ[i];
    if (geteuid() == 0) {
        TRY(set_variable(variables, "OMPI_ALLOW_RUN_AS_ROOT", "1", arena, err));
        TRY(set_variable(variables, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", arena, err));
    }
    if (!folder)
        return STATUS_OK;
    for (size_t i = 0; i < COUNT_OF(FOLDER_VARIABLES); i++)
        TRY(set_variable(variables, FOLDER_VARIABLES[i], folder, arena, err));
    /* Open MPI does not start for a user without a home. */
    const char *home = getenv("HOME");
    if (!home || access(home, X_OK))
        TRY(set_variable(variables, "HOME", folder, arena, err));
    /* Ranks on one host need no network or graphics card, and the search for those would be half of
     * a small job's work. */
    TRY(set_variable(variables, "HWLOC_COMPONENTS", "-linuxio", arena, err));
    TRY(set_variable(variables, "HWLOC_PLUGINS_PATH", "", arena, err));
    /* PMIx's other stores map files of many MiB. */
    return set_variable(variables, "PMIX_MCA_gds", "hash", arena, err);
}

enum status launch_command_custom(const struct launch *launch, struct arena *arena,
                                  struct launch_command *command, struct error *err)
{
    const char *ranks = arena_printf(arena, "%u", launch->ranks);
    const char *ending[] = {"-n", ranks, launch->worker, "--job", launch->job_file};
    if (!ranks)
        return error_no_memory(err);
    TRY(set_arguments(launch->mpirun, ending, COUNT_OF(ending), arena, command, err));
    return set_variables(NULL, arena, command, err);
}

enum status launch_command_version(const char *folder, struct arena *arena,
                                   struct launch_command *command, struct error *err)
{
    TRY(set_arguments("mpirun", (const char *[]){"--version"}, 1, arena, command, err));
    return set_variables(folder, arena, command, err);
}

enum status launch_command_local(const struct launch *launch, const char *version,
                                 const struct launch_folder *folder, struct arena *arena,
                                 struct launch_command *command, struct error *err)
{
    const char *ranks = arena_printf(arena, "%u", launch->ranks);
    const char *ending[] = {"-n",  ranks,   launch->worker,  "--job-ranks",
                            ranks, "--job", launch->job_file};
    if (!ranks)
        return error_no_memory(err);
    size_t row = 0;
    while (!view_matches_glob(view_of(version), view_of(LAUNCHERS[row].version)))
        row++;
    TRY(set_arguments(LAUNCHERS[row].command, ending, COUNT_OF(ending), arena, command, err));
    TRY(set_variables(folder->path, arena, command, err));
    if (folder->is_in_dev_shm)
        return STATUS_OK;
    /* MPICH's queues are always in /dev/shm, so they must be short: 32 KiB for each rank. */
    TRY(set_variable(command->variables, "MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_NUM_CELLS", "4", arena,
                     err));
    return set_variable(command->variables, "MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE", "8192",
                        arena, err);
}
