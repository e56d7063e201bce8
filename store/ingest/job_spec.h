/* What a job is asked to do. Encoded, it is the file that the server hands to its worker. */
#pragma once

#include "store/core/confinement.h"
#include "store/files/text_stream.h"
#include "store/records/ingest_options.h"

/* Owns nothing. */
struct job_spec {
    uint32_t job;                /* 0 if the worker is to make the job */
    const char *store;           /* its folder */
    struct data_folders folders; /* what may be read */
    struct data_place *places; /* files and folders to ingest; each one's folder is in `folders` */
    size_t place_count;
    bool is_scan;       /* only files that changed since they were tried; tails may be partial */
    const char *upload; /* the path of an uploaded file in the store, or "" */
    const char *upload_name; /* what to call it */
    struct ingest_options options;
    struct inflation_limits inflation;
    const char *formats; /* for rank 0 to give the store, or NULL; it is not encoded */
};

void job_spec_encode(const struct job_spec *spec, struct bytes *out);

/* The spec views `encoded` and `arena`. */
enum status job_spec_decode(struct view encoded, struct arena *arena, struct job_spec *spec,
                            struct error *err);
