/* The ranks send their text to the leader one after another, in chunks. An empty chunk ends a
 * rank's turn. */
#include "clients/mpi/spool.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static enum status create(struct spool *spool, struct error *err)
{
    struct store store;
    TRY(store_open_existing(spool->store, &store, err));
    enum status status = upload_open(&store, &spool->upload, err);
    if (status != STATUS_OK)
        upload_close(&store, &spool->upload);
    store_close(&store);
    return status;
}

/* Cuts off whatever a failed append left. */
static enum status rewind_to_size(struct spool *spool, struct error *err)
{
    if (ftruncate(spool->upload.fd, (off_t)spool->size) ||
        lseek(spool->upload.fd, (off_t)spool->size, SEEK_SET) < 0)
        return error_errno(err, errno, "cannot write %s", spool->upload.path);
    return STATUS_OK;
}

/* Each send waits for its receipt, so that chunks do not pile up on the leader. */
static enum status send_text(const struct comm *comm, struct text_source source, struct error *err)
{
    enum status status;
    struct view part;
    while ((status = source.next(source.context, &part, err)) == STATUS_OK && part.size)
        for (size_t size; part.size; part = view_after(part, size)) {
            size = part.size < SPOOL_CHUNK_BYTES ? part.size : SPOOL_CHUNK_BYTES;
            MPI_Ssend(part.data, (int)size, MPI_BYTE, 0, 0, comm->handle);
        }
    MPI_Ssend("", 0, MPI_BYTE, 0, 0, comm->handle);
    return status == STATUS_OK ? status : error_context(err, "rank %d", comm->rank);
}

/* After a failure it still receives everything, so that no rank is left waiting. */
static enum status gather_text(struct spool *spool, struct text_source own, char *chunk,
                               uint64_t *added, struct error *err)
{
    enum status status;
    struct view part;
    while ((status = own.next(own.context, &part, err)) == STATUS_OK && part.size &&
           (status = upload_write(&spool->upload, part, err)) == STATUS_OK)
        *added += part.size;
    for (int rank = 1; rank < spool->comm->size;) {
        MPI_Status received;
        int size;
        MPI_Recv(chunk, SPOOL_CHUNK_BYTES, MPI_BYTE, rank, 0, spool->comm->handle, &received);
        MPI_Get_count(&received, MPI_BYTE, &size);
        *added += (uint64_t)size;
        if (status == STATUS_OK)
            status = upload_write(&spool->upload, (struct view){chunk, (size_t)size}, err);
        if (!size)
            rank++;
    }
    return status;
}

static enum status prepare(struct spool *spool, char **chunk, struct error *err)
{
    if (!(*chunk = malloc(SPOOL_CHUNK_BYTES)))
        return error_no_memory(err);
    return spool->upload.fd < 0 ? create(spool, err) : rewind_to_size(spool, err);
}

enum status spool_append(struct spool *spool, struct text_source source, struct error *err)
{
    const struct comm *comm = spool->comm;
    char *chunk = NULL;
    uint64_t added = 0;
    enum status status =
        comm_agree(comm, comm_is_leader(comm) ? prepare(spool, &chunk, err) : STATUS_OK, err);
    if (status == STATUS_OK)
        status = comm_agree(comm,
                            comm_is_leader(comm) ? gather_text(spool, source, chunk, &added, err)
                                                 : send_text(comm, source, err),
                            err);
    free(chunk);
    spool->size += status == STATUS_OK ? added : 0;
    return status;
}

enum status spool_finish(struct spool *spool, struct error *err)
{
    if (!spool->size)
        return error_set(err, STATUS_BAD_REQUEST, "no rank has appended a frame to commit");
    return rewind_to_size(spool, err);
}

void spool_discard(struct spool *spool)
{
    struct store store;
    struct error ignored;
    if (spool->upload.fd >= 0 && store_open_existing(spool->store, &store, &ignored) == STATUS_OK) {
        upload_close(&store, &spool->upload);
        store_close(&store);
    }
    file_close(&spool->upload.fd);
    spool->size = 0;
}
