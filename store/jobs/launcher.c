/* Forks mpirun, collects what it prints, and ends it when the job is cancelled or mpirun hangs. */
#include "store/jobs/launcher.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MS = 50, GRACE_MS = 3000, CANNOT_EXECUTE = 127, MAX_DESCRIPTOR = 1 << 16 };

/* Shared memory only, and no search for other hosts: this starts in a tenth of the usual time.
 * The single-copy mechanism needs a permission that containers lack. */
static const char LOCAL_MPIRUN[] =
    "mpirun --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none "
    "--mca plm isolated --mca odls_base_sigkill_timeout 0 --bind-to none --oversubscribe";

/* The start of what the launcher printed, on one line and without Open MPI's rules of dashes. */
struct launcher_output {
    char text[600];
    size_t size;
    bool hung; /* it had to be ended */
};

static char **make_arguments(const struct launch *launch, struct arena *arena)
{
    char *words = arena_copy(arena, view_of(launch->mpirun ? launch->mpirun : LOCAL_MPIRUN));
    char *ranks = arena_printf(arena, "%u", launch->ranks), *rest;
    const char *ending[] = {"-n", ranks, launch->worker, "--job", launch->job_file, NULL};
    char **arguments = words && ranks
                           ? arena_array(arena, strlen(words) + COUNT_OF(ending), sizeof(char *))
                           : NULL;
    if (!arguments)
        return NULL;
    size_t count = 0;
    for (char *word = strtok_r(words, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        arguments[count++] = word;
    memcpy(arguments + count, ending, sizeof ending);
    return arguments;
}

/* The server's own variables stay behind: they hold its tokens, and the job's file says it all. */
static char **make_environment(struct arena *arena)
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **variables = arena_array(arena, count + 3, sizeof *variables);
    if (!variables)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!view_starts_with(view_of(environ[i]), view_of("SLABD_")))
            variables[kept++] = environ[i];
    if (geteuid() == 0) {
        variables[kept++] = "OMPI_ALLOW_RUN_AS_ROOT=1";
        variables[kept] = "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1";
    }
    return variables;
}

/* Between fork and exec, so it takes no lock. */
static _Noreturn void become_launcher(char **arguments, char **variables, pid_t parent, int output)
{
    sigset_t none;
    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* A group of its own, so that a Ctrl-C reaches the server alone, which then ends the job. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    int input = open("/dev/null", O_RDONLY);
    if (getppid() != parent || input < 0 || dup2(input, STDIN_FILENO) < 0 ||
        dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0)
        _exit(CANNOT_EXECUTE);
    if (close_range(STDERR_FILENO + 1, ~0U, 0))
        for (int fd = STDERR_FILENO + 1; fd < MAX_DESCRIPTOR; fd++)
            close(fd);
    execvpe(arguments[0], arguments, variables);
    _exit(CANNOT_EXECUTE);
}

/* Waits a little for output. Closes `*fd` at its end. */
static void gather(int *fd, struct launcher_output *output)
{
    char block[4096];
    /* Once the pipe has closed, the exit is moments away. */
    if (poll(&(struct pollfd){*fd, POLLIN, 0}, 1, *fd < 0 ? 1 : POLL_MS) <= 0)
        return;
    ssize_t size = read(*fd, block, sizeof block);
    if (size <= 0)
        file_close(fd);
    for (ssize_t i = 0; i < size && output->size + 1 < sizeof output->text; i++) {
        char c = (char)((unsigned char)block[i] < ' ' ? ' ' : block[i]);
        const char *end = output->text + output->size;
        bool is_extra_space = c == ' ' && (!output->size || end[-1] == ' ');
        bool is_third_dash = c == '-' && output->size > 1 && end[-1] == '-' && end[-2] == '-';
        if (!is_extra_space && !is_third_dash)
            output->text[output->size++] = c;
    }
}

/* Empty if it cannot be read. */
static void read_start(const char *path, char *text, size_t room)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, room - 1);
    text[size < 0 ? 0 : size] = '\0';
    file_close(&fd);
}

/* Open MPI's mpirun can deadlock when a rank is killed, and then never collects it. */
static bool has_dead_rank(pid_t launcher)
{
    char path[64], children[4096], status[64], *rest;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", launcher, launcher);
    read_start(path, children, sizeof children);
    for (char *pid = strtok_r(children, " ", &rest); pid; pid = strtok_r(NULL, " ", &rest)) {
        snprintf(path, sizeof path, "/proc/%s/stat", pid);
        read_start(path, status, sizeof status);
        if (strstr(status, "(slabd-ingest) Z"))
            return true;
    }
    return false;
}

static int supervise(const struct launch *launch, pid_t child, int *fd,
                     struct launcher_output *output)
{
    int result = 0;
    uint64_t kill_at = 0, useful_at = clock_ms();
    while (waitpid(child, &result, WNOHANG) == 0) {
        if (!has_dead_rank(child) && !launch->is_over(launch->context))
            useful_at = clock_ms();
        output->hung |= clock_ms() - useful_at > GRACE_MS;
        if (!kill_at && (output->hung || launch->should_stop(launch->context))) {
            kill(child, SIGTERM);
            kill_at = clock_ms() + GRACE_MS;
        } else if (kill_at && clock_ms() > kill_at) {
            kill(child, SIGKILL);
        }
        gather(fd, output);
    }
    if (*fd >= 0)
        gather(fd, output);
    return result;
}

static enum status describe(const char *program, int result, const struct launcher_output *output,
                            struct error *err)
{
    if (output->hung)
        return error_set(err, STATUS_INTERNAL,
                         "a rank died and %s did not exit; ingest the files again", program);
    if (WIFSIGNALED(result))
        return error_set(err, STATUS_INTERNAL, "%s was killed by signal %d", program,
                         WTERMSIG(result));
    if (WEXITSTATUS(result) == CANNOT_EXECUTE && !output->size)
        return error_set(err, STATUS_INTERNAL,
                         "cannot run %s; install Open MPI, or name a launcher with --mpirun",
                         program);
    if (WEXITSTATUS(result))
        return error_set(err, STATUS_INTERNAL, "%s exited with status %d: %.*s", program,
                         WEXITSTATUS(result), (int)output->size, output->text);
    return STATUS_OK;
}

static enum status run(const struct launch *launch, struct arena *arena, struct error *err)
{
    char **arguments = make_arguments(launch, arena), **variables = make_environment(arena);
    struct launcher_output output = {0};
    int ends[2];
    if (!arguments || !variables)
        return error_no_memory(err);
    if (pipe2(ends, O_CLOEXEC))
        return error_errno(err, errno, "cannot start %s", arguments[0]);
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        become_launcher(arguments, variables, parent, ends[1]);
    enum status status =
        child < 0 ? error_errno(err, errno, "cannot start %s", arguments[0]) : STATUS_OK;
    file_close(&ends[1]);
    if (status == STATUS_OK)
        status = describe(arguments[0], supervise(launch, child, &ends[0], &output), &output, err);
    file_close(&ends[0]);
    return status;
}

enum status launcher_run(const struct launch *launch, struct error *err)
{
    struct arena arena = {0};
    enum status status = run(launch, &arena, err);
    arena_close(&arena);
    return status;
}
