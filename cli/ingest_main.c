/* slabd-ingest: the MPI program that the server launches, and that users may launch themselves. */
#include "cli/flags.h"
#include "cli/inflation_flags.h"
#include "cli/leak_check.h"
#include "cli/progress.h"
#include "store/detect/scan_formats.h"
#include "store/ingest/job_spec_paths.h"
#include "store/ingest/worker/ingest_run.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MAX_FLAG_NAME = 32, FIRST_DESCRIPTORS = 64 };

struct ingest_flags {
    const char *store, *name, *job, *formats;
    unsigned shards, job_ranks;
    struct string_list excludes;
    bool follow_symlinks, progress;
    struct inflation_limits inflation;
    /* For each ingest option, whichever suits its kind. */
    const char *texts[INGEST_OPTION_COUNT];
    bool switches[INGEST_OPTION_COUNT];
};

#define AT(field) offsetof(struct ingest_flags, field)

static const struct flag OWN_FLAGS[] = {
    {"store", FLAG_TEXT, AT(store), "DIR", "the store, on the host of rank 0", ".slabd"},
    {"shards", FLAG_NUMBER, AT(shards), "N", "the shards of a new store (default 4)", .least = 1,
     .most = STORE_MAX_SHARDS},
    {"formats", FLAG_TEXT, AT(formats), "LIST",
     "the kinds of file to take, or all; the store remembers it"},
    {"name", FLAG_TEXT, AT(name), "NAME", "store one file of frames as an upload of this name"},
    {"exclude", FLAG_LIST, AT(excludes), "GLOB", "pass over the paths that match"},
    {"follow-symlinks", FLAG_SWITCH, AT(follow_symlinks), NULL,
     "follow links that lead out of the folders"},
    {"progress", FLAG_SWITCH, AT(progress), NULL, "show progress even without a terminal"},
    INFLATION_FLAGS(AT(inflation)),
    /* From the server. */
    {"job", FLAG_TEXT, AT(job), "FILE"},
    {"job-ranks", FLAG_NUMBER, AT(job_ranks), "N", .least = 1, .most = INT_MAX},
};

struct ingest_program {
    struct arena arena;
    struct flag flags[COUNT_OF(OWN_FLAGS) + INGEST_OPTION_COUNT];
    char flag_names[INGEST_OPTION_COUNT][MAX_FLAG_NAME];
    struct cli_command command;
    struct ingest_flags options;
    struct string_list paths;
    struct job_spec spec;
    struct progress progress;
};

static void describe_command(struct ingest_program *program)
{
    memcpy(program->flags, OWN_FLAGS, sizeof OWN_FLAGS);
    for (size_t i = 0; i < INGEST_OPTION_COUNT; i++) {
        const struct ingest_option *option = &INGEST_OPTIONS[i];
        char *name = program->flag_names[i];
        const char *spelling = option->flag ? option->flag : option->name;
        for (size_t at = 0; spelling[at]; at++)
            name[at] = (char)(spelling[at] == '_' ? '-' : spelling[at]);
        program->flags[COUNT_OF(OWN_FLAGS) + i] =
            option->kind == OPTION_SWITCH
                ? (struct flag){name, FLAG_SWITCH, AT(switches) + i, NULL, option->help}
                : (struct flag){name, FLAG_TEXT, AT(texts) + i * sizeof(char *), "TEXT",
                                option->help};
    }
    program->command = (struct cli_command){
        "slabd-ingest",
        "Ingests files and folders into a store, and prints the job. Run it under mpirun.",
        program->flags,
        COUNT_OF(program->flags),
        "[NAME=]PATH...",
        .most_operands = SIZE_MAX,
    };
}

static enum status spec_from_arguments(struct ingest_program *program, struct error *err)
{
    const struct ingest_flags *options = &program->options;
    struct job_spec *spec = &program->spec;
    *spec = (struct job_spec){
        .store = options->store,
        .folders = {.excludes = options->excludes.items,
                    .exclude_count = options->excludes.count,
                    .follow_symlinks = options->follow_symlinks},
        .inflation = options->inflation,
        .formats = options->formats,
    };
    if (spec->formats)
        TRY(scan_formats_check(spec->formats, err));
    for (size_t i = 0; i < INGEST_OPTION_COUNT; i++)
        if (options->switches[i] || options->texts[i])
            TRY(ingest_option_set(&spec->options, &INGEST_OPTIONS[i],
                                  options->switches[i] ? "true" : options->texts[i], err));
    TRY(ingest_options_check(&spec->options, options->name, err));
    if (options->name)
        return job_spec_set_upload(spec, options->name, program->paths.items, program->paths.count,
                                   &program->arena, err);
    return job_spec_set_paths(spec, program->paths.items, program->paths.count, &program->arena,
                              err);
}

/* Under the mpirun of another MPI, each process takes itself for the only rank. */
static enum status check_ranks(unsigned launched, struct error *err)
{
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (!launched || launched == (unsigned)ranks)
        return STATUS_OK;
    return error_set(err, STATUS_INTERNAL,
                     "mpirun started %u ranks, but each sees %d; put the mpirun of the MPI that "
                     "slabd was built with first on the PATH, or name it with --mpirun",
                     launched, ranks);
}

static enum status spec_from_file(struct ingest_program *program, struct error *err)
{
    struct stamp stamp;
    int fd;
    TRY(check_ranks(program->options.job_ranks, err));
    if (confinement_open(NULL, program->options.job, &fd, &stamp, err) != STATUS_OK)
        return error_context(err, "rank 0 must run on the store's host, but cannot read %s",
                             program->options.job);
    char *encoded = arena_alloc(&program->arena, stamp.size);
    enum status status =
        encoded ? file_read(fd, 0, encoded, stamp.size, err) : error_no_memory(err);
    file_close(&fd);
    TRY(status);
    return job_spec_decode((struct view){encoded, stamp.size}, &program->arena, &program->spec,
                           err);
}

/* On rank 0 alone. Returns the exit code, or -1 to go on. */
static int prepare(struct ingest_program *program)
{
    struct error err;
    enum status status =
        program->options.job ? spec_from_file(program, &err) : spec_from_arguments(program, &err);
    if (status == STATUS_OK)
        return -1;
    if (status == STATUS_BAD_REQUEST)
        return flags_refuse(&program->command, err.message);
    fprintf(stderr, "slabd-ingest: %s\n", err.message);
    return EXIT_FAILURE;
}

static int run(struct ingest_program *program)
{
    struct progress *progress = &program->progress;
    struct ingest_request request = {&program->spec, program->options.shards, progress_update,
                                     progress, .jobs_url = "/v1/jobs"};
    struct bytes report = {0};
    struct error err;
    struct job job;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int code = rank == 0 ? prepare(program) : -1;
    MPI_Bcast(&code, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (code >= 0)
        return code;
    /* The server reads the result from the catalog, and mpirun is slow to end after a failure. */
    bool for_server = program->options.job;
    progress->is_shown =
        rank == 0 && !for_server && (progress->on_terminal || program->options.progress);
    progress_start(progress);
    enum status status =
        ingest_run(MPI_COMM_WORLD, &request, &job, for_server ? NULL : &report, &err);
    progress_end(progress, status == STATUS_OK ? &job : NULL);
    if (rank == 0 && status != STATUS_OK)
        fprintf(stderr, "slabd-ingest: %s\n", err.message);
    else if (report.size)
        printf("%.*s\n", (int)report.size, report.data);
    fflush(stdout);
    bytes_close(&report);
    return status == STATUS_OK && (for_server || job.state == JOB_DONE) ? EXIT_SUCCESS
                                                                        : EXIT_FAILURE;
}

static void start_mpi(void)
{
    int provided;
    IF_SANITIZED(__lsan_disable());
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    IF_SANITIZED(__lsan_enable());
}

/* PMIx says goodbye to mpirun in several small writes, and TCP would hold the later ones back for
 * 40 ms, which is over a third of a small job. All sockets here are MPI's, and were opened first.
 */
static void stop_mpi(void)
{
    IF_SANITIZED(__lsan_do_leak_check());
    for (int fd = STDERR_FILENO + 1; fd < FIRST_DESCRIPTORS; fd++)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    struct ingest_program program = {0};
    int code;
    describe_command(&program);
    if (flags_parse(&program.command, argc, argv, &program.arena, &program.options, &program.paths,
                    &code)) {
        if (program.options.job)
            prctl(PR_SET_PDEATHSIG, SIGKILL);
        program.progress.on_terminal = progress_has_terminal();
        start_mpi();
        code = run(&program);
        stop_mpi();
    }
    arena_close(&program.arena);
    return code;
}
