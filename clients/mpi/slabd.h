/* Ingests files, or frames held in memory, into a slabd store from a running MPI program.
 *
 * A call that is marked collective must be made by every rank of the communicator, and gives them
 * all one result. Rank 0 must run on the store's host. Its store, options, paths and names count,
 * and those of other ranks are not looked at.
 *
 * The library prints nothing, and never initialises or finalises MPI. Only one thread of a process
 * may be in it at a time. */
#ifndef SLABD_H
#define SLABD_H

#include <mpi.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct slabd slabd;

/* What the functions return. After any but SLABD_OK, slabd_error() says why. */
enum {
    SLABD_OK = 0,
    SLABD_JOB_FAILED = 1, /* a job was recorded, and it is partial, failed or cancelled */
    SLABD_CALL_FAILED = 2
};

/* Collective. Duplicates `comm`, and opens the store, creating it if need be. Close the handle
 * whether or not this succeeds. */
int slabd_open(MPI_Comm comm, const char *store, slabd **handle);
int slabd_open_fortran(MPI_Fint comm, const char *store, slabd **handle);

/* Collective; call it before MPI_Finalize(). Drops what was not committed. Accepts NULL. */
void slabd_close(slabd *handle);

/* Sets an ingest option, such as "if_exists" to "replace" or "atomic" to "true", for all later
 * jobs. It also takes "follow_symlinks", "max_inflated" (in bytes), "max_inflation", and "exclude",
 * of which each call adds a pattern. A "version" holds until a commit succeeds. */
int slabd_set(slabd *handle, const char *option, const char *value);

/* Collective. Ingests files and folders, each "[NAME=]PATH" as for slabd-ingest, as one job. */
int slabd_ingest_paths(slabd *handle, const char *const *paths, size_t count);

/* Collective. Adds each rank's CON or XYZ text, in the order of the ranks, to the trajectory that
 * the next commit stores. The texts are joined as they are, so each must end in a newline. A rank
 * with nothing passes a size of 0. On failure nothing is added. */
int slabd_append_text(slabd *handle, const char *text, size_t size);

/* Collective. The same for arrays, in eV and angstrom, which become extended XYZ without loss.
 * `frames` and `atoms` may differ between ranks and calls. The last four may be NULL. */
int slabd_append_frames(slabd *handle, size_t frames, size_t atoms,
                        const int *numbers,      /* [atoms]: atomic numbers */
                        const double *positions, /* [frames][atoms][3] */
                        const double *cells,     /* [frames][3][3]: a row is a vector */
                        const int *pbc,          /* [3]; by default, whether there are cells */
                        const double *energies,  /* [frames] */
                        const double *forces);   /* [frames][atoms][3] */

/* Collective. Stores what was appended as the trajectory `name`, and starts an empty one. It is on
 * disk when this returns SLABD_OK. After a failure the frames are kept, to be committed again.
 * With "if_exists" set to "append", the frames are added to those that `name` has. */
int slabd_commit(slabd *handle, const char *name);

/* Collective. Drops what was appended. */
void slabd_discard(slabd *handle);

/* The JSON of the job that the latest call ran, and the reason why that call failed; or "". They
 * are valid until the next call of another function with this handle. */
const char *slabd_job(const slabd *handle);
const char *slabd_error(const slabd *handle);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
