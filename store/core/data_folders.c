/* Reads the --data arguments, and works out relative paths and what --exclude passes over. */
#include "store/core/data_folders.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum status data_folder_set_alias(struct data_folder *folder, const char *given,
                                  struct arena *arena, struct error *err)
{
    char here[PATH_MAX] = "/";
    if (given[0] != '/' && !getcwd(here, sizeof here))
        return error_errno(err, errno, "cannot find the current folder");
    folder->alias = path_join(arena, view_of(here), given);
    return folder->alias ? STATUS_OK : error_no_memory(err);
}

enum status data_folder_parse(const char *argument, struct arena *arena, struct data_folder *folder,
                              struct error *err)
{
    /* Folders such as "T=300" are common, so a path that exists as written has no name. */
    char real[PATH_MAX];
    struct view name = {argument, strcspn(argument, "=/")};
    bool named = argument[name.size] == '=' && access(argument, F_OK);
    const char *path = named ? argument + name.size + 1 : argument;
    if (named && (!name.size || name.data[0] == '.' || !view_is_utf8(name)))
        return error_set(err, STATUS_BAD_REQUEST,
                         "in \"%s\", the name must be text that does not start with a dot",
                         argument);
    if (!realpath(path, real))
        return error_errno(err, errno, "cannot find \"%s\"", path);
    folder->name = named ? arena_copy(arena, name) : "";
    folder->given = path;
    folder->path = arena_copy(arena, view_of(real));
    return folder->name && folder->path ? data_folder_set_alias(folder, path, arena, err)
                                        : error_no_memory(err);
}

enum status data_folders_parse(struct data_folders *folders, const char *const *arguments,
                               size_t count, struct arena *arena, struct error *err)
{
    folders->count = count;
    folders->are_served = true;
    folders->items = arena_array(arena, count, sizeof *folders->items);
    if (!folders->items)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        struct data_folder *folder = &folders->items[i];
        struct stat info;
        TRY(data_folder_parse(arguments[i], arena, folder, err));
        if (stat(folder->path, &info) || !S_ISDIR(info.st_mode))
            return error_set(err, STATUS_BAD_REQUEST, "\"%s\" is not a folder", folder->given);
        if (count > 1 && !*folder->name)
            return error_set(err, STATUS_BAD_REQUEST,
                             "several data folders need a name each: write NAME=%s", arguments[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (!strcmp(folders->items[earlier].name, folder->name))
                return error_set(err, STATUS_BAD_REQUEST, "two data folders are named \"%s\"",
                                 folder->name);
    }
    return STATUS_OK;
}

static bool matches_exclude(const struct data_folders *folders, const char *relative)
{
    const char *last = path_last(relative);
    for (size_t i = 0; i < folders->exclude_count; i++) {
        struct view glob = view_of(folders->excludes[i]);
        if (glob.size > 1 && glob.data[glob.size - 1] == '/')
            glob.size--;
        if (view_matches_glob(view_of(relative), glob) || view_matches_glob(view_of(last), glob))
            return true;
    }
    return false;
}

bool data_folders_pass_over(const struct data_folders *folders, const char *relative)
{
    return matches_exclude(folders, relative) || path_last(relative)[0] == '.';
}

/* Whether `test` holds of an absolute path, or of a folder on the way to it in its data folder. */
static bool holds_on_the_way(const struct data_folders *folders, const char *path,
                             bool (*test)(const struct data_folders *, const char *relative))
{
    const struct data_folder *home = NULL;
    char relative[2 * PATH_MAX];
    for (const struct data_folder *at = folders->items; at < folders->items + folders->count; at++)
        if (path_is_within(path, at->path) && (!home || strlen(at->path) > strlen(home->path)))
            home = at;
    if (!home)
        return path_last(path)[0] == '.';
    const char *below = path + strlen(home->path);
    snprintf(relative, sizeof relative, "%s%s%s", home->name, *home->name && *below ? "/" : "",
             below + (*below == '/'));
    for (; strlen(relative) > strlen(home->name); relative[path_parent(relative).size] = '\0')
        if (test(folders, relative))
            return true;
    return false;
}

bool data_folders_hide(const struct data_folders *folders, const char *path)
{
    return holds_on_the_way(folders, path, data_folders_pass_over);
}

bool data_folders_exclude(const struct data_folders *folders, const char *path)
{
    return holds_on_the_way(folders, path, matches_exclude);
}

const char *data_folder_below(const struct data_folder *folder, const char *relative)
{
    size_t size = strlen(folder->name);
    if (!size)
        return relative;
    return !strncmp(relative, folder->name, size) && relative[size] == '/' ? relative + size + 1
                                                                           : NULL;
}

enum status data_folder_place(const struct data_folder *folder, const char *path,
                              struct arena *arena, struct data_place *place, struct error *err)
{
    const char *below = path + strlen(folder->path);
    below += *below == '/';
    *place = (struct data_place){folder, path, below};
    if (*folder->name)
        place->relative = arena_printf(arena, "%s%s%s", folder->name, *below ? "/" : "", below);
    return place->relative ? STATUS_OK : error_no_memory(err);
}
