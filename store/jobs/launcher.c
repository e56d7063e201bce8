/* Forks mpirun, collects what it prints, and ends it when the job is cancelled or mpirun hangs. */
#include "store/jobs/launcher.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"
#include "store/jobs/launch_command.h"
#include "store/jobs/launch_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MS = 50, GRACE_MS = 3000, CANNOT_EXECUTE = 127, MAX_DESCRIPTOR = 1 << 16 };

enum { PIPE_BYTES = 1 << 16 };

static const char WORKER_PREFIX[] = "slabd-ingest: ";

struct launcher_output {
    char start[600]; /* of all that it printed, on one line and without rules of dashes */
    char line[1024]; /* the one being printed, until the worker has given its error in one */
    bool has_worker_error;
    bool hung; /* it had to be ended */
};

/* glibc before 2.34 has no close_range(), and neither has Linux before 5.9. */
static void close_from(int first)
{
#ifdef SYS_close_range
    if (!syscall(SYS_close_range, first, ~0U, 0))
        return;
#endif
    for (int fd = first; fd < MAX_DESCRIPTOR; fd++)
        close(fd);
}

/* Between fork and exec, so it takes no lock. */
static _Noreturn void become_launcher(const struct launch_command *command, pid_t parent,
                                      int output)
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
    close_from(STDERR_FILENO + 1);
    execvpe(command->arguments[0], command->arguments, command->variables);
    _exit(CANNOT_EXECUTE);
}

static void add_to_start(struct launcher_output *output, char c)
{
    size_t size = strlen(output->start);
    const char *end = output->start + size;
    bool is_extra_space = c == ' ' && (!size || end[-1] == ' ');
    bool is_third_dash = c == '-' && size > 1 && end[-1] == '-' && end[-2] == '-';
    if (!is_extra_space && !is_third_dash && size + 1 < sizeof output->start)
        output->start[size] = c;
}

static void add_output(struct launcher_output *output, struct view text)
{
    for (size_t i = 0; i < text.size && !output->has_worker_error; i++) {
        char c = (char)((unsigned char)text.data[i] < ' ' ? ' ' : text.data[i]);
        struct view line = view_of(output->line);
        add_to_start(output, c);
        if (text.data[i] != '\n' && line.size + 1 < sizeof output->line)
            output->line[line.size] = c;
        else if (view_starts_with(line, view_of(WORKER_PREFIX)))
            output->has_worker_error = true;
        else
            memset(output->line, 0, line.size);
    }
}

/* Waits a little for output, and takes all that the pipe holds. Closes `*fd` at its end. */
static void gather(int *fd, struct launcher_output *output)
{
    char block[PIPE_BYTES];
    /* Once the pipe has closed, the exit is moments away. */
    if (poll(&(struct pollfd){*fd, POLLIN, 0}, 1, *fd < 0 ? 1 : POLL_MS) <= 0)
        return;
    ssize_t size = read(*fd, block, sizeof block);
    if (size <= 0)
        file_close(fd);
    else
        add_output(output, (struct view){block, (size_t)size});
}

/* Open MPI's mpirun can deadlock when a rank is killed, and then never collects it. */
static bool has_dead_rank(pid_t launcher)
{
    char path[64], children[4096], status[64], *rest;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", launcher, launcher);
    file_read_start(path, children, sizeof children);
    for (char *pid = strtok_r(children, " ", &rest); pid; pid = strtok_r(NULL, " ", &rest)) {
        snprintf(path, sizeof path, "/proc/%s/stat", pid);
        file_read_start(path, status, sizeof status);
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
    if (output->has_worker_error && result)
        return error_set(err, STATUS_INTERNAL, "%s", output->line);
    if (output->hung)
        return error_set(err, STATUS_INTERNAL,
                         "a rank died and %s did not exit; ingest the files again", program);
    if (WIFSIGNALED(result))
        return error_set(err, STATUS_INTERNAL, "%s was killed by signal %d", program,
                         WTERMSIG(result));
    if (WEXITSTATUS(result) == CANNOT_EXECUTE && !*output->start)
        return error_set(
            err, STATUS_INTERNAL,
            "cannot run %s; install Open MPI or MPICH, or name a launcher with --mpirun", program);
    if (WEXITSTATUS(result))
        return error_set(err, STATUS_INTERNAL, "%s exited with status %d: %s", program,
                         WEXITSTATUS(result), output->start);
    return STATUS_OK;
}

static enum status run(const struct launch *launch, const struct launch_command *command,
                       struct launcher_output *output, struct error *err)
{
    const char *program = command->arguments[0];
    int ends[2];
    *output = (struct launcher_output){0};
    if (pipe2(ends, O_CLOEXEC))
        return error_errno(err, errno, "cannot start %s", program);
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        become_launcher(command, parent, ends[1]);
    enum status status =
        child < 0 ? error_errno(err, errno, "cannot start %s", program) : STATUS_OK;
    file_close(&ends[1]);
    if (status == STATUS_OK)
        status = describe(program, supervise(launch, child, &ends[0], output), output, err);
    file_close(&ends[0]);
    return status;
}

static enum status run_custom(const struct launch *launch, struct arena *arena, struct error *err)
{
    struct launch_command command;
    struct launcher_output output;
    TRY(launch_command_custom(launch, arena, &command, err));
    return run(launch, &command, &output, err);
}

static enum status run_in_folder(const struct launch *launch, const struct launch_folder *folder,
                                 struct arena *arena, struct error *err)
{
    struct launch_command command;
    struct launcher_output output;
    TRY(launch_command_version(folder->path, arena, &command, err));
    TRY(run(launch, &command, &output, err));
    TRY(launch_command_local(launch, output.start, folder, arena, &command, err));
    enum status status = run(launch, &command, &output, err);
    if (status == STATUS_OK || output.has_worker_error || folder->is_in_dev_shm)
        return status;
    return error_context(err, "with /dev/shm too small or not writable, which some MPIs need");
}

static enum status run_local(const struct launch *launch, struct arena *arena, struct error *err)
{
    struct launch_folder folder;
    TRY(launch_folder_open(launch->store, launch->ranks, &folder, err));
    enum status status = run_in_folder(launch, &folder, arena, err);
    launch_folder_close(&folder);
    return status;
}

enum status launcher_run(const struct launch *launch, struct error *err)
{
    struct arena arena = {0};
    enum status status =
        launch->mpirun ? run_custom(launch, &arena, err) : run_local(launch, &arena, err);
    arena_close(&arena);
    return status;
}
