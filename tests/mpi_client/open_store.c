/* Opens and closes each store that it is given. */
#include "../../cli/leak_check.h"

#include <slabd.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int failures = 0;
    IF_SANITIZED(__lsan_disable());
    MPI_Init(&argc, &argv);
    IF_SANITIZED(__lsan_enable());
    for (int i = 1; i < argc; i++) {
        slabd *handle;
        if (slabd_open(MPI_COMM_WORLD, argv[i], &handle) != SLABD_OK) {
            fprintf(stderr, "%s\n", slabd_error(handle));
            failures++;
        }
        slabd_close(handle);
    }
    IF_SANITIZED(__lsan_do_leak_check());
    MPI_Finalize();
    return failures;
}
