/* Runs a file's importer, with its text going to the place of inflated text. */
#include "store/ingest/worker/import_step.h"

#include "store/frames/import/importer.h"

#include <errno.h>
#include <fcntl.h>

struct text_file {
    int fd;
    uint64_t size;
};

static enum status write_text(void *context, struct view text, struct error *err)
{
    struct text_file *file = context;
    file->size += text.size;
    return file_write(file->fd, text, err);
}

static enum status identify(struct frame_scan_request *request, struct error *err)
{
    struct file_type type;
    const char *named = importer_of(request->options.imported_from)->name;
    request->options.imported_from = IMPORT_NONE;
    enum status status = file_type_of_content(request->fd, request->size, &type, err);
    if (status == STATUS_OK && type.kind == KIND_MODEL)
        status = error_set(err, STATUS_BAD_FILE, "it holds tensors; give it a model's suffix");
    if (status != STATUS_OK)
        return error_context(err, "it is named as the kind %s, but does not start as one", named);
    request->format = type.frames;
    request->options.imported_from = type.importer;
    return STATUS_OK;
}

enum status import_step_run(const struct worker *worker, size_t index,
                            struct frame_scan_request *request, struct bytes *warnings,
                            struct error *err)
{
    char path[PATH_MAX], scratch[PATH_MAX];
    TRY(identify(request, err));
    if (!request->options.imported_from)
        return STATUS_OK;
    TRY(store_path(worker->store, STORE_SCRATCH, scratch, err));
    TRY(input_batch_inflated_path(worker, index, path, err));
    struct text_file text = {open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    if (text.fd < 0)
        return error_errno(err, errno, "cannot create a file to import into");
    struct read_options asked = request->options;
    struct import_request import = {.importer = importer_of(asked.imported_from),
                                    .fd = request->fd,
                                    .size = request->size,
                                    .scratch = scratch,
                                    .options = &asked,
                                    .allow_partial_tail = request->allow_partial_tail,
                                    .limits = worker->spec.inflation,
                                    .write = write_text,
                                    .context = &text};
    enum status status = importer_run(&import, &request->options, warnings, err);
    file_close(&request->fd);
    request->fd = text.fd;
    request->size = text.size;
    return status;
}
