/* One ingest, from start to end, on the ranks of a communicator. */
#pragma once

#include "store/ingest/job_spec.h"
#include "store/records/job.h"

#include <mpi.h>

/* Only rank 0's is looked at. That rank must be on the store's host. */
struct ingest_request {
    const struct job_spec *spec;
    unsigned shards; /* as for store_open() */
    /* Called on rank 0 after each round; may be NULL. */
    void (*on_progress)(void *context, const struct job *job);
    void *context;
    const char *jobs_url; /* for the link in the report, as job_report_write() takes it */
};

/* Collective, and gives the same status and job on all ranks. STATUS_OK means that a job was
 * recorded, whatever its state. On rank 0 the job's JSON is appended to `report`, unless that is
 * NULL. */
enum status ingest_run(MPI_Comm mpi_comm, const struct ingest_request *request, struct job *job,
                       struct bytes *report, struct error *err);
