/* Command lines. One table for each command drives its parsing, its variables and its help. */
#pragma once

#include "base/arena.h"

enum { EXIT_USAGE = 2 };

struct string_list {
    const char **items;
    size_t count;
};

/* Each kind names the type of the field that it fills. */
enum flag_kind {
    FLAG_SWITCH, /* bool */
    FLAG_TEXT,   /* const char * */
    FLAG_LIST,   /* struct string_list; may be repeated, and its variable is split at commas */
    FLAG_NUMBER, /* unsigned */
    FLAG_SIZE,   /* uint64_t; takes K, M, G and T */
};

/* A value comes from the command line, else from the variable (--pool-bytes has SLABD_POOL_BYTES),
 * else from `fallback`. With none of them the field is left alone. */
struct flag {
    const char *name; /* without the dashes */
    enum flag_kind kind;
    size_t offset;          /* of the field in the command's options */
    const char *value_name; /* for the help, such as "DIR" */
    const char *help;       /* NULL keeps the flag out of the help, and gives it no variable */
    const char *fallback;
    uint64_t least, most; /* for numbers and sizes; a `most` of 0 is the type's own limit */
};

struct cli_command {
    const char *name; /* as it is typed: "slabd serve" */
    const char *summary;
    const struct flag *flags;
    size_t flag_count;
    const char *operands; /* for the help, such as "PATH..." */
    size_t least_operands, most_operands;
};

/* Reads the arguments after argv[0], which it borrows. True if the command should go on. Otherwise
 * it has printed the help, the version or a usage error, and the program ends with `*exit_code`.
 * `operands` may be NULL for a command that takes none. Call it before any thread starts. */
bool flags_parse(const struct cli_command *command, int argc, char **argv, struct arena *arena,
                 void *options, struct string_list *operands, int *exit_code);

/* Prints a usage error that the table could not catch, and returns EXIT_USAGE. */
int flags_refuse(const struct cli_command *command, const char *message);
