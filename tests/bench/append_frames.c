/* Appends each frame of an XYZ file to a trajectory, as a job of its own. The library saves the
 * start of mpirun that each upload to a server would cost. */
#include "clients/mpi/slabd.h"

#include <stdio.h>
#include <stdlib.h>

static int append_all(slabd *store, FILE *frames)
{
    char line[4096];
    int status = slabd_set(store, "if_exists", "append");
    while (status == SLABD_OK && fgets(line, sizeof line, frames)) {
        char *text;
        size_t size;
        FILE *frame = open_memstream(&text, &size);
        fputs(line, frame);
        for (long left = strtol(line, NULL, 10) + 1; left && fgets(line, sizeof line, frames);
             left--)
            fputs(line, frame);
        fclose(frame);
        status = slabd_append_text(store, text, size);
        if (status == SLABD_OK)
            status = slabd_commit(store, "run");
        free(text);
    }
    return status;
}

int main(int argc, char **argv)
{
    slabd *store;
    MPI_Init(&argc, &argv);
    int status = slabd_open(MPI_COMM_WORLD, argv[1], &store);
    if (status == SLABD_OK)
        status = append_all(store, stdin);
    if (status != SLABD_OK)
        fprintf(stderr, "%s\n", slabd_error(store));
    slabd_close(store);
    MPI_Finalize();
    return status;
}
