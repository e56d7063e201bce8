/* The command `slabd demo`: writes a folder of sample data. */
#include "cli/demo.h"

#include "base/arena.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/flags.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The index follows its shards, so that a server that is watching never finds half a model. */
static const struct demo_file {
    const char *folder;
    const char *name;
    void (*make)(struct bytes *out);
} FILES[] = {
    {"tiny-bert", "config.json", demo_model_config},
    {"tiny-bert", DEMO_FIRST_SHARD, demo_model_first_shard},
    {"tiny-bert", DEMO_SECOND_SHARD, demo_model_second_shard},
    {"tiny-bert", "model.safetensors.index.json", demo_model_index},
    {"runs", "md.con", demo_run_md},
    {"runs", "neb.con", demo_run_neb},
    {"runs", "relax.con", demo_run_relax},
};

struct output {
    const char *folder;
    const char *path;
    struct bytes contents;
    bool exists;
};

static bool file_holds(const char *path, struct view contents, struct arena *arena)
{
    struct error ignored;
    char *found = arena_alloc(arena, contents.size);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stamp stamp;
    bool same = found && fd >= 0 && file_stamp(fd, &stamp, &ignored) == STATUS_OK &&
                stamp.size == contents.size &&
                file_read(fd, 0, found, contents.size, &ignored) == STATUS_OK &&
                !memcmp(found, contents.data, contents.size);
    file_close(&fd);
    return same;
}

static enum status prepare(const char *root, const struct demo_file *file, struct arena *arena,
                           struct output *output, struct error *err)
{
    struct stat info;
    output->folder = arena_printf(arena, "%s/%s", root, file->folder);
    output->path = arena_printf(arena, "%s/%s/%s", root, file->folder, file->name);
    file->make(&output->contents);
    if (!output->folder || !output->path || output->contents.failed)
        return error_no_memory(err);
    output->exists = !lstat(output->path, &info);
    if (output->exists && !file_holds(output->path, bytes_view(&output->contents), arena))
        return error_set(err, STATUS_CONFLICT,
                         "%s exists and is not the demo's; choose another folder", output->path);
    return STATUS_OK;
}

static enum status create(const struct output *output, struct error *err)
{
    TRY(folder_create(output->folder, err));
    int fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_errno(err, errno, "cannot create %s", output->path);
    enum status status = file_write(fd, bytes_view(&output->contents), err);
    file_close(&fd);
    if (status == STATUS_OK)
        return status;
    unlink(output->path);
    return error_context(err, "%s", output->path);
}

/* Checks every file before it writes any. */
static enum status write_all(const char *folder, struct error *err)
{
    struct arena arena = {0};
    struct output outputs[COUNT_OF(FILES)] = {0};
    enum status status = STATUS_OK;
    for (size_t i = 0; i < COUNT_OF(FILES) && status == STATUS_OK; i++)
        status = prepare(folder, &FILES[i], &arena, &outputs[i], err);
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        if (status == STATUS_OK && !outputs[i].exists)
            status = create(&outputs[i], err);
        bytes_close(&outputs[i].contents);
    }
    arena_close(&arena);
    return status;
}

static const struct cli_command DEMO = {
    .name = "slabd demo",
    .summary =
        "Writes a small sharded model and a few trajectories into DIR. It overwrites nothing.",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
};

static int run(const char *folder)
{
    struct error err;
    if (!*folder)
        return flags_refuse(&DEMO, "DIR is empty; name a folder");
    if (write_all(folder, &err) != STATUS_OK) {
        fprintf(stderr, "slabd: %s\n", err.message);
        return EXIT_FAILURE;
    }
    printf("wrote the model tiny-bert and the trajectories runs/* into %s\n", folder);
    return EXIT_SUCCESS;
}

int demo_main(int argc, char **argv)
{
    struct arena arena = {0};
    struct string_list operands;
    int code;
    if (flags_parse(&DEMO, argc, argv, &arena, NULL, &operands, &code))
        code = run(operands.items[0]);
    arena_close(&arena);
    return code;
}
