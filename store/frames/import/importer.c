/* The list of importers, the ways to find one, and the steps around running it. */
#include "store/frames/import/importer.h"

#include "base/file.h"
#include "store/frames/import/import.h"
#include "store/frames/text/text_faults.h"

#include <assert.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

static const struct importer *const IMPORTERS[IMPORT_COUNT] = {
    [IMPORT_ASE_TRAJ] = &IMPORTER_ASE_TRAJ,       [IMPORT_ASE_DB] = &IMPORTER_ASE_DB,
    [IMPORT_ASE_LMDB] = &IMPORTER_ASE_LMDB,       [IMPORT_LAMMPS_DUMP] = &IMPORTER_LAMMPS_DUMP,
    [IMPORT_VASP_OUTCAR] = &IMPORTER_VASP_OUTCAR, [IMPORT_VASP_XML] = &IMPORTER_VASP_XML,
};

const struct importer *importer_of(enum importer_id id)
{
    assert(id > IMPORT_NONE && id < IMPORT_COUNT);
    return IMPORTERS[id];
}

static bool matches(const char *pattern, const char *name)
{
    bool has_capital = strpbrk(pattern, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return !fnmatch(pattern, name, has_capital ? 0 : FNM_CASEFOLD);
}

enum importer_id importer_find_by_name(struct view path)
{
    char name[NAME_MAX + 1];
    const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    path = view_after(path, slash ? (size_t)(slash + 1 - path.data) : 0);
    snprintf(name, sizeof name, "%.*s", (int)path.size, path.data);
    for (enum importer_id id = IMPORT_NONE + 1; id < IMPORT_COUNT; id++)
        for (size_t i = 0; i < COUNT_OF(IMPORTERS[id]->patterns); i++)
            if (IMPORTERS[id]->patterns[i] && matches(IMPORTERS[id]->patterns[i], name))
                return id;
    return IMPORT_NONE;
}

enum importer_id importer_find_by_magic(struct view start)
{
    for (enum importer_id id = IMPORT_NONE + 1; id < IMPORT_COUNT; id++)
        if (IMPORTERS[id]->has_magic(start))
            return id;
    return IMPORT_NONE;
}

/* Decompresses the file into a temporary one, which takes its place. */
static enum status unpack(struct import *import, struct error *err)
{
    TRY(import_create_scratch(import, import->unpacked_path, &import->unpacked, err));
    import->fd = import->unpacked;
    import->size = 0;
    do {
        TRY(text_stream_read(import->stream, IMPORT_BLOCK_BYTES, &import->block, err));
        TRY(file_write(import->unpacked, bytes_view(&import->block), err));
        import->size += import->block.size;
    } while (import->block.size);
    return STATUS_OK;
}

static enum status convert(struct import *import, struct error *err)
{
    const struct import_request *request = import->request;
    bool is_packed;
    TRY(text_stream_is_needed(request->fd, request->size, &is_packed, err));
    TRY(text_stream_open(request->fd, request->size, &import->stream, err));
    text_stream_limit(import->stream, request->limits);
    if (is_packed && request->importer->needs_seeking)
        TRY(unpack(import, err));
    import_begin_frame(import);
    TRY(request->importer->read(import, err));
    if (!import->was_cut && is_packed && text_stream_was_cut(import->stream))
        TRY(import_cut(import, 0, "its compressed data", err));
    if (!import->frames)
        return error_set(err, STATUS_BAD_FILE, "the file has no frames");
    TRY(import_flush(import, err));
    return bytes_status(import->warnings, err);
}

static void settle(const struct import *import, struct read_options *options)
{
    bool keeps_given = import->request->importer->takes_unit_options;
    options->dialect = DIALECT_NONE;
    if (import->has_unknown_units)
        return;
    if (!keeps_given || !*options->energy_unit)
        strncpy(options->energy_unit, "eV", sizeof options->energy_unit);
    if (!keeps_given || !*options->length_unit)
        strncpy(options->length_unit, "angstrom", sizeof options->length_unit);
}

enum status importer_run(const struct import_request *request, struct read_options *reading,
                         struct bytes *warnings, struct error *err)
{
    struct import import = {.request = request,
                            .warnings = warnings,
                            .fd = request->fd,
                            .size = request->size,
                            .unpacked = -1};
    enum status status = convert(&import, err);
    /* The line is gone, but the message quotes what could not be read. */
    if (status != STATUS_OK && err->line)
        text_faults_name_unseen(view_of(err->message), err->line, err);
    *reading = *request->options;
    settle(&import, reading);
    if (import.unpacked >= 0)
        unlink(import.unpacked_path);
    file_close(&import.unpacked);
    text_stream_close(import.stream);
    arena_close(&import.arena);
    struct bytes *buffers[] = {&import.block, &import.window,   &import.arrays,
                               &import.keys,  &import.metadata, &import.text};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        bytes_close(buffers[i]);
    return status;
}
