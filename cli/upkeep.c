/* slabd verify and slabd backup. */
#include "cli/commands.h"
#include "cli/flags.h"
#include "store/upkeep/backup.h"
#include "store/upkeep/verify.h"

#include <stdlib.h>

struct upkeep_flags {
    const char *store;
};

static const struct flag FLAGS[] = {
    {"store", FLAG_TEXT, offsetof(struct upkeep_flags, store), "DIR", "the store", ".slabd"},
};

static const struct cli_command VERIFY = {
    "slabd verify",
    "Reads every record and group of a store. Exits 1, saying what is damaged, if any fails.",
    FLAGS,
    COUNT_OF(FLAGS),
};

static const struct cli_command BACKUP = {
    "slabd backup",
    "Writes a consistent, compact copy of a store into a new folder, also while a server runs.",
    FLAGS,
    COUNT_OF(FLAGS),
    "DEST",
    .least_operands = 1,
    .most_operands = 1,
};

typedef enum status action_fn(const char *store, struct string_list operands, struct error *err);

static enum status verify(const char *store, struct string_list operands, struct error *err)
{
    (void)operands;
    return verify_store(store, stdout, err);
}

static enum status back_up(const char *path, struct string_list operands, struct error *err)
{
    struct store store;
    TRY(store_open_as_is(path, &store, err));
    enum status status = backup_store(&store, operands.items[0], err);
    if (status == STATUS_OK)
        printf("copied %s to %s\n", path, operands.items[0]);
    store_close(&store);
    return status;
}

static int run(const struct cli_command *command, action_fn *action, int argc, char **argv)
{
    struct arena arena = {0};
    struct upkeep_flags options;
    struct string_list operands = {0};
    struct error err;
    int code;
    if (flags_parse(command, argc, argv, &arena, &options, &operands, &code)) {
        code = action(options.store, operands, &err) == STATUS_OK ? EXIT_SUCCESS : EXIT_FAILURE;
        fflush(stdout);
        if (code != EXIT_SUCCESS)
            fprintf(stderr, "slabd: %s\n", err.message);
    }
    arena_close(&arena);
    return code;
}

int verify_main(int argc, char **argv)
{
    return run(&VERIFY, verify, argc, argv);
}

int backup_main(int argc, char **argv)
{
    return run(&BACKUP, back_up, argc, argv);
}
