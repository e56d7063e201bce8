/* Makes a data folder of each path that slabd-ingest or the library is given. */
#include "store/ingest/job_spec_paths.h"

#include "store/ingest/naming.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

/* A folder stands as a data folder. A lone file is named as if its own folder were one, and its
 * target counts as in bounds, since the user asked for it. */
static enum status add_path(const char *argument, struct arena *arena, struct job_spec *spec,
                            struct error *err)
{
    struct data_folder *folder = &spec->folders.items[spec->folders.count++];
    struct data_place *place = &spec->places[spec->place_count++];
    struct stat info;
    char parent[PATH_MAX];
    TRY(data_folder_parse(argument, arena, folder, err));
    if (!stat(folder->path, &info) && S_ISDIR(info.st_mode))
        return data_folder_place(folder, folder->path, arena, place, err);
    const char *written = arena_printf(
        arena, "%.*s.", (int)(path_last(folder->given) - folder->given), folder->given);
    if (!written || !realpath(written, parent))
        return error_errno(err, errno, "cannot find the folder of \"%s\"", folder->given);
    spec->folders.items[spec->folders.count++] = *folder;
    TRY(data_folder_set_alias(folder, written, arena, err));
    folder->path = arena_copy(arena, view_of(parent));
    const char *path = path_join(arena, view_of(parent), path_last(folder->given));
    return folder->path && path ? data_folder_place(folder, path, arena, place, err)
                                : error_no_memory(err);
}

enum status job_spec_set_paths(struct job_spec *spec, const char *const *arguments, size_t count,
                               struct arena *arena, struct error *err)
{
    if (!count)
        return error_set(err, STATUS_BAD_REQUEST, "name a file or a folder to ingest");
    spec->folders.items = arena_array(arena, count, 2 * sizeof(struct data_folder));
    spec->places = arena_array(arena, count, sizeof(struct data_place));
    if (!spec->folders.items || !spec->places)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        TRY(add_path(arguments[i] ? arguments[i] : "", arena, spec, err));
    return STATUS_OK;
}

enum status job_spec_set_upload(struct job_spec *spec, const char *name, const char *const *paths,
                                size_t count, struct arena *arena, struct error *err)
{
    char real[PATH_MAX];
    struct stamp stamp;
    struct file_type type;
    int fd;
    if (count != 1 || !*name)
        return error_set(err, STATUS_BAD_REQUEST, "give a name, and exactly one file for it");
    TRY(naming_check(name, err));
    if (!realpath(*paths, real))
        return error_errno(err, errno, "cannot find \"%s\"", *paths);
    if (confinement_open(NULL, real, &fd, &stamp, err) != STATUS_OK)
        return error_context(err, "\"%s\"", *paths);
    /* Any other fault of the file is for its job to report. */
    bool is_model =
        file_type_of_content(fd, stamp.size, &type, err) == STATUS_OK && type.kind == KIND_MODEL;
    file_close(&fd);
    if (is_model)
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%s\" is a model, which is read in place; give it without a name",
                         *paths);
    spec->upload_name = name;
    spec->upload = arena_copy(arena, view_of(real));
    return spec->upload ? STATUS_OK : error_no_memory(err);
}
