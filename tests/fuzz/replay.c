/* Runs a target on each file of a folder, and on each prefix of it. The files named refused-* must
 * be refused and the others accepted, which shows that the target gets into its parser. */
#include "base/file.h"
#include "tests/fuzz/fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

static bool run_start(int fd, size_t size)
{
    struct arena arena = {0};
    struct error err;
    char *input = fuzz_alloc(&arena, size);
    FUZZ_MUST(file_read(fd, 0, input, size, &err));
    bool accepted = fuzz_one((struct view){input, size}, &arena);
    arena_close(&arena);
    return accepted;
}

static void replay(DIR *folder, const char *name)
{
    struct error err;
    struct stamp stamp;
    int fd = openat(dirfd(folder), name, O_RDONLY);
    fprintf(stderr, "%s\n", name);
    FUZZ_MUST(file_stamp(fd, &stamp, &err));
    FUZZ_CHECK(run_start(fd, stamp.size) != view_starts_with(view_of(name), view_of("refused-")));
    for (size_t size = 0; size < stamp.size; size++)
        run_start(fd, size);
    file_close(&fd);
}

int main(int argc, char **argv)
{
    DIR *folder = argc == 2 ? opendir(argv[1]) : NULL;
    size_t files = 0;
    FUZZ_CHECK(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.') {
            replay(folder, entry->d_name);
            files++;
        }
    closedir(folder);
    FUZZ_CHECK(files > 0);
    return EXIT_SUCCESS;
}
