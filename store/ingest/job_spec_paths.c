/* Makes a data folder of each path that slabd-ingest or the library is given. */
#include "store/ingest/job_spec_paths.h"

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
