/* slabd: hands the command line to the command that its first word names. */
#include "cli/commands.h"
#include "cli/flags.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} COMMANDS[] = {
    {"serve", serve_main, "serve the models and trajectories in some folders"},
    {"verify", verify_main, "check every record and group of a store"},
    {"backup", backup_main, "copy a store, also while it is in use"},
    {"demo", demo_main, "write a small model and a few trajectories into a folder"},
};

static void print_usage(FILE *out)
{
    fputs("usage: slabd COMMAND [flags]\n\n"
          "Serves pieces of model weights and simulation frames over HTTP.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        fprintf(out, "  %-8s %s\n", COMMANDS[i].name, COMMANDS[i].summary);
    fputs("\n'slabd COMMAND --help' lists a command's flags, and 'slabd --version' the version.\n",
          out);
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (!strcmp(word, COMMANDS[i].name))
            return COMMANDS[i].run(argc - 1, argv + 1);
    if (!strcmp(word, "--version")) {
        puts("slabd " SLABD_VERSION);
        return EXIT_SUCCESS;
    }
    if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (argc > 1)
        fprintf(stderr, "slabd: there is no command \"%s\"\n", word);
    print_usage(stderr);
    return EXIT_USAGE;
}
