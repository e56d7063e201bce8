/* Sends a batch's list of files, and the faults found in them, to every rank. */
#include "store/ingest/worker/input_batch.h"

#include <stdio.h>
#include <unistd.h>

void input_batch_close(struct input_batch *batch)
{
    arena_close(&batch->arena);
    bytes_close(&batch->listing);
    bytes_close(&batch->outlines);
    *batch = (struct input_batch){0};
}

static void list_resume_point(const struct resume_point *point, struct bytes *listing)
{
    bytes_put_varint(listing, point ? point->frame : 0);
    if (!point)
        return;
    bytes_put_varint(listing, point->offset);
    bytes_put_varint(listing, point->lines);
    bytes_put_varint(listing, point->reading.format);
    read_options_encode(&point->reading.options, listing);
    bytes_put_string(listing, point->head);
    bytes_put_string(listing, point->warnings);
}

static void read_resume_point(struct reader *in, struct resume_point *point)
{
    point->frame = reader_varint(in);
    if (!point->frame)
        return;
    point->offset = reader_varint(in);
    point->lines = reader_varint(in);
    point->reading.format = (enum frame_format_id)reader_varint(in);
    read_options_decode(in, &point->reading.options);
    point->head = reader_string(in);
    point->warnings = reader_string(in);
}

void input_batch_list(const struct ingest_task *task, bool is_packed, struct bytes *listing)
{
    bytes_put_string(listing, view_of(task->place.path));
    bytes_put_string(listing, view_of(task->name ? task->name : ""));
    bytes_put_varint(listing, task->stamp.size);
    bytes_put_varint(listing, is_packed);
    bytes_put_varint(listing, task->allow_partial_tail);
    bytes_put_varint(listing, task->type.frames);
    bytes_put_varint(listing, task->type.importer);
    read_options_encode(&task->options->read, listing);
    list_resume_point(task->resume, listing);
}

static void read_input(struct reader *in, struct input_file *input)
{
    input->path = reader_string(in).data;
    input->name = reader_string(in).data;
    input->size = reader_varint(in);
    input->is_packed = reader_varint(in);
    input->allow_partial_tail = reader_varint(in);
    input->reading.format = (enum frame_format_id)reader_varint(in);
    enum importer_id importer = (enum importer_id)reader_varint(in);
    read_options_decode(in, &input->reading.options);
    input->reading.options.imported_from = importer;
    read_resume_point(in, &input->resume);
}

static enum status read_listing(struct input_batch *batch, struct error *err)
{
    struct input_file ignored;
    struct reader in = {.rest = bytes_view(&batch->listing)};
    for (; in.rest.size && !in.failed; batch->count++)
        read_input(&in, &ignored);
    batch->inputs = arena_array(&batch->arena, batch->count, sizeof *batch->inputs);
    if (!batch->inputs)
        return error_no_memory(err);
    in.rest = bytes_view(&batch->listing);
    for (size_t i = 0; i < batch->count; i++)
        read_input(&in, &batch->inputs[i]);
    return reader_status(&in, "the list of files", err);
}

enum status input_batch_broadcast(const struct worker *worker, const struct bytes *listing,
                                  struct input_batch *batch, struct error *err)
{
    TRY(comm_send_to_all(&worker->comm, listing, &batch->listing, err));
    return comm_agree(&worker->comm, read_listing(batch, err), err);
}

bool input_batch_is_local_only(const struct worker *worker, const struct input_file *input)
{
    return input->is_packed || *worker->spec.upload;
}

struct frame_scan_request input_batch_scan_request(const struct worker *worker,
                                                   const struct input_file *input)
{
    return (struct frame_scan_request){-1,
                                       input->size,
                                       input->reading.format,
                                       input->reading.options,
                                       input->allow_partial_tail,
                                       worker->frame_budget,
                                       .name = *worker->spec.upload ? input->name : input->path};
}

enum status input_batch_inflated_path(const struct worker *worker, size_t index,
                                      char path[PATH_MAX], struct error *err)
{
    char name[48];
    snprintf(name, sizeof name, STORE_SCRATCH "/%zu", index);
    return store_path(worker->store, name, path, err);
}

enum status input_batch_open(const struct worker *worker, const struct input_batch *batch,
                             size_t index, bool inflated, int *fd, struct error *err)
{
    char path[PATH_MAX], host[256] = "";
    struct stamp stamp;
    *fd = -1;
    if (inflated) {
        TRY(input_batch_inflated_path(worker, index, path, err));
        return confinement_open(NULL, path, fd, &stamp, err);
    }
    const struct data_folders *folders = *worker->spec.upload ? NULL : &worker->spec.folders;
    enum status status = confinement_open(folders, batch->inputs[index].path, fd, &stamp, err);
    if (status == STATUS_OK || worker->comm.is_local)
        return status;
    gethostname(host, sizeof host - 1);
    return error_context(err,
                         "rank %d on host %s cannot see the file, and every host must see the "
                         "input under the same path",
                         worker->comm.rank, host);
}

void input_batch_note_fault(size_t index, const struct error *fault, struct bytes *faults)
{
    bytes_put_varint(faults, index);
    bytes_put_varint(faults, fault->status);
    bytes_put_varint(faults, fault->line);
    bytes_put_string(faults, view_of(fault->message));
}

static enum status read_faults(struct view faults, struct input_batch *batch, struct error *err)
{
    struct reader in = {.rest = faults};
    while (in.rest.size && !in.failed) {
        struct input_file *input = &batch->inputs[reader_varint(&in)];
        struct error fault = {.status = (enum status)reader_varint(&in)};
        fault.line = reader_varint(&in);
        snprintf(fault.message, sizeof fault.message, "%s", reader_string(&in).data);
        if (input->fault && input->fault->line <= fault.line)
            continue;
        if (!input->fault && !(input->fault = arena_alloc(&batch->arena, sizeof fault)))
            return error_no_memory(err);
        *input->fault = fault;
    }
    return reader_status(&in, "the list of faults", err);
}

enum status input_batch_merge_faults(const struct worker *worker, const struct bytes *faults,
                                     struct input_batch *batch, struct error *err)
{
    struct bytes all = {0};
    enum status status = comm_send_to_all(&worker->comm, faults, &all, err);
    if (status == STATUS_OK)
        status = comm_agree(&worker->comm, read_faults(bytes_view(&all), batch, err), err);
    bytes_close(&all);
    return status;
}
