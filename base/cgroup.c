/* Reads limits from /sys/fs/cgroup. Version 2 has one tree there, and version 1 a tree for each
 * controller. */
#include "base/cgroup.h"

#include "base/file.h"
#include "base/path.h"

#include <limits.h>
#include <stdio.h>

/* One of the numbers in a file, counted from 0. It is 0 if there is none, as for "max" and -1. */
static uint64_t read_number(struct view folder, const char *name, unsigned index)
{
    char path[PATH_MAX], text[64];
    snprintf(path, sizeof path, "%.*s/%s", (int)folder.size, folder.data, name);
    struct view rest = view_trim(file_read_start(path, text, sizeof text)), field;
    uint64_t number;
    for (unsigned i = 0; view_split(&rest, ' ', &field); i++)
        if (i == index && view_to_u64(field, &number))
            return number;
    return 0;
}

static uint64_t cores_of(struct view folder, bool is_version_2)
{
    uint64_t quota = read_number(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    uint64_t period = is_version_2 ? read_number(folder, "cpu.max", 1)
                                   : read_number(folder, "cpu.cfs_period_us", 0);
    return period ? (quota + period - 1) / period : 0;
}

static uint64_t memory_of(struct view folder, bool is_version_2)
{
    return read_number(folder, is_version_2 ? "memory.max" : "memory.limit_in_bytes", 0);
}

static bool lists(struct view controllers, const char *controller)
{
    for (struct view name; view_split(&controllers, ',', &name);)
        if (view_is(name, controller))
            return true;
    return false;
}

/* A container may see its own group as the root of the tree, so a missing folder ends no search. */
static uint64_t least_limit(const char *controller, uint64_t (*limit_of)(struct view, bool))
{
    char text[2 * PATH_MAX], folder[PATH_MAX];
    uint64_t least = UINT64_MAX;
    struct view lines = file_read_start("/proc/self/cgroup", text, sizeof text);
    for (struct view group, id, controllers; view_split(&lines, '\n', &group);) {
        if (!view_split(&group, ':', &id) || !view_split(&group, ':', &controllers) || !group.data)
            continue;
        bool is_version_2 = !controllers.size;
        if (!is_version_2 && !lists(controllers, controller))
            continue;
        size_t root = (size_t)snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s",
                                       is_version_2 ? "." : controller);
        snprintf(folder + root, sizeof folder - root, "%.*s", (int)group.size, group.data);
        while (strlen(folder) >= root) {
            uint64_t limit = limit_of(view_of(folder), is_version_2);
            least = limit && limit < least ? limit : least;
            folder[path_parent(folder).size] = '\0';
        }
    }
    return least;
}

uint64_t cgroup_cores(void)
{
    return least_limit("cpu", cores_of);
}

uint64_t cgroup_memory_bytes(void)
{
    return least_limit("memory", memory_of);
}
