/* A user's program, run on four ranks in a folder that test_library.py has filled. Ranks 3, 2 and 1
 * ingest, in that order, while rank 0 waits. Each prints a line for each call that it checks. */
#include "../../cli/leak_check.h"

#include <slabd.h>

#include <fenv.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ATOMS = 5, FRAMES = 3, TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_INEXACT };

struct rank {
    int number;
    slabd *handle;
    FILE *log;
};

static void tell(const struct rank *rank, const char *step, int result)
{
    fprintf(rank->log, "%s\t%d\t%s\t%s\n", step, result, slabd_error(rank->handle),
            slabd_job(rank->handle));
}

static void *read_part(const char *kind, int rank, size_t *size)
{
    char path[32];
    snprintf(path, sizeof path, "%s-%d", kind, rank);
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END))
        abort();
    *size = (size_t)ftell(file);
    rewind(file);
    void *content = malloc(*size + 1);
    if (!content || fread(content, 1, *size, file) != *size)
        abort();
    fclose(file);
    return content;
}

static void ingest_files(const struct rank *rank)
{
    slabd *handle = rank->handle;
    tell(rank, "unknown option", slabd_set(handle, "colour", "red"));
    tell(rank, "bad value", slabd_set(handle, "atomic", "yes"));
    tell(rank, "exclude", slabd_set(handle, "exclude", "skipped*"));
    tell(rank, "files", slabd_ingest_paths(handle, (const char *[]){"runs=good"}, 1));
    tell(rank, "bad file", slabd_ingest_paths(handle, (const char *[]){"good/a.con", "bad"}, 2));
    tell(rank, "missing file", slabd_ingest_paths(handle, (const char *[]){"absent"}, 1));
    tell(rank, "bomb", slabd_ingest_paths(handle, (const char *[]){"bomb.con.zst"}, 1));
    tell(rank, "bad limit", slabd_set(handle, "max_inflation", "-1"));
    slabd_set(handle, "max_inflated", "1000");
    tell(rank, "lower limit", slabd_ingest_paths(handle, (const char *[]){"bomb.con.zst"}, 1));
}

static void ingest_text(const struct rank *rank)
{
    slabd *handle = rank->handle;
    size_t size;
    char *text = read_part("text", rank->number, &size);
    tell(rank, "nothing", slabd_commit(handle, "nothing"));
    slabd_append_text(handle, "dropped", 7);
    slabd_discard(handle);
    slabd_append_text(handle, text, size);
    tell(rank, "bad name", slabd_commit(handle, "a//b"));
    tell(rank, "text", slabd_commit(handle, "text"));
    for (int i = 0; i < 2; i++)
        slabd_append_text(handle, text, rank->number == 2 ? size : 0);
    tell(rank, "taken name", slabd_commit(handle, "runs/a"));
    slabd_set(handle, "if_exists", "replace");
    tell(rank, "replaced", slabd_commit(handle, "runs/a"));
    slabd_set(handle, "if_exists", "append");
    slabd_set(handle, "version", "0123456789abcdef0123456789abcdef");
    slabd_append_text(handle, text, rank->number == 2 ? size : 0);
    tell(rank, "other version", slabd_commit(handle, "runs/a"));
    slabd_set(handle, "version", "");
    tell(rank, "appended", slabd_commit(handle, "runs/a"));
    free(text);
}

static void ingest_arrays(const struct rank *rank)
{
    static const int NUMBERS[ATOMS] = {29, 1, 8, 1, 79}, PBC[3] = {1, 0, 1};
    size_t size;
    struct {
        double positions[FRAMES * ATOMS * 3], cells[FRAMES * 9], energies[FRAMES];
        double forces[FRAMES * ATOMS * 3];
    } *run = read_part("arrays", rank->number, &size);
    slabd *handle = rank->handle;
    slabd_append_frames(handle, FRAMES, ATOMS, NUMBERS, run->positions, run->cells, PBC,
                        run->energies, run->forces);
    const int odd[1] = {rank->number == 2 ? 200 : 1};
    tell(rank, "bad number",
         slabd_append_frames(handle, 1, 1, odd, run->positions, NULL, NULL, NULL, NULL));
    tell(rank, "bad energy",
         slabd_append_frames(handle, 1, 1, NUMBERS, run->positions, NULL, NULL, &(double){NAN},
                             NULL));
    slabd_append_frames(handle, rank->number == 1, 2, NUMBERS, run->positions, NULL, NULL, NULL,
                        NULL);
    tell(rank, "arrays", slabd_commit(handle, "arrays"));
    slabd_append_text(handle, "never committed", 15);
    free(run);
}

static void simulate(MPI_Comm comm)
{
    char path[32];
    struct rank rank;
    MPI_Request pending;
    int stray, arrived;
    MPI_Comm_rank(comm, &rank.number);
    snprintf(path, sizeof path, "log-%d", rank.number);
    if (!(rank.log = fopen(path, "w")) || !setlocale(LC_ALL, ""))
        abort();
    /* This would swallow a message that the library sent on the caller's own communicator. */
    MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &pending);
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(TRAPS);

    int result = slabd_open(comm, "text-0/store", &rank.handle);
    tell(&rank, "bad store", result);
    tell(&rank, "unopened", slabd_commit(rank.handle, "a"));
    slabd_close(rank.handle);
    rank.handle = NULL;
    result = slabd_open(comm, "store", rank.number == 1 ? NULL : &rank.handle);
    slabd_close(rank.handle);
    rank.handle = NULL;
    tell(&rank, "no place", result);
    tell(&rank, "no handle", slabd_commit(NULL, "a"));
    result = slabd_open(comm, rank.number ? NULL : "store", &rank.handle);
    tell(&rank, "open", result);
    ingest_files(&rank);
    ingest_text(&rank);
    ingest_arrays(&rank);
    slabd_close(rank.handle);

    int kept = fedisableexcept(TRAPS) == TRAPS && fegetround() == FE_UPWARD;
    MPI_Request_get_status(pending, &arrived, MPI_STATUS_IGNORE);
    MPI_Cancel(&pending);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    fprintf(rank.log, "caller\t%d\t%.1f\t\n", !kept || arrived, 0.5);
    fclose(rank.log);
}

int main(void)
{
    slabd *early, *null, *late;
    MPI_Comm comm;
    int rank, refused = slabd_open(MPI_COMM_WORLD, "early", &early) == SLABD_CALL_FAILED;
    slabd_close(early);
    IF_SANITIZED(__lsan_disable());
    MPI_Init(NULL, NULL);
    IF_SANITIZED(__lsan_enable());
    refused &= slabd_open(MPI_COMM_NULL, "null", &null) == SLABD_CALL_FAILED;
    slabd_close(null);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, -rank, &comm);
    if (rank > 0)
        simulate(comm);
    MPI_Comm_free(&comm);
    refused &= slabd_open(MPI_COMM_WORLD, "late", &late) == SLABD_OK;
    IF_SANITIZED(__lsan_do_leak_check());
    MPI_Finalize();
    refused &= slabd_append_text(late, "1", 1) == SLABD_CALL_FAILED &&
               slabd_commit(late, "a") == SLABD_CALL_FAILED &&
               slabd_ingest_paths(late, (const char *[]){"good"}, 1) == SLABD_CALL_FAILED &&
               strstr(slabd_error(late), "MPI_Finalize");
    slabd_close(late);
    return refused ? EXIT_SUCCESS : EXIT_FAILURE;
}
