/* Opens and closes each store that it is given. */
#include <slabd.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int failures = 0;
    MPI_Init(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        slabd *handle;
        if (slabd_open(MPI_COMM_WORLD, argv[i], &handle) != SLABD_OK) {
            fprintf(stderr, "%s\n", slabd_error(handle));
            failures++;
        }
        slabd_close(handle);
    }
    MPI_Finalize();
    return failures;
}
