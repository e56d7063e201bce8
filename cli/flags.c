/* Reads a command line with getopt_long(), fills in what it leaves out from the variables and the
 * defaults, and prints the help. */
#include "cli/flags.h"

#include <assert.h>
#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_FLAGS = 64, MAX_NAME = 64 };

/* What getopt_long() returns. For a flag of the table it is FOUND_FLAG plus the row's number. */
enum {
    FOUND_OPERAND = 1,
    FOUND_NO_VALUE = ':',
    FOUND_UNKNOWN = '?',
    FOUND_HELP = 'h',
    FOUND_VERSION = 256,
    FOUND_FLAG,
};

/* '-' gives the operands in their place, whatever POSIXLY_CORRECT says. ':' leaves messages to us.
 */
static const char SHORT_OPTIONS[] = "-:h";

struct flag_parser {
    const struct cli_command *command;
    struct arena *arena;
    char *options;
    struct string_list operands;
    bool given[MAX_FLAGS];
    bool wants_help, wants_version;
};

static enum status string_list_add(struct string_list *list, const char *word, struct arena *arena,
                                   struct error *err)
{
    bool is_full = (list->count & (list->count - 1)) == 0; /* room doubles at each power of two */
    if (is_full) {
        const char **items = arena_array(arena, 2 * list->count + 1, sizeof *items);
        if (!items)
            return error_no_memory(err);
        for (size_t i = 0; i < list->count; i++)
            items[i] = list->items[i];
        list->items = items;
    }
    list->items[list->count++] = word;
    return STATUS_OK;
}

static enum status parse_switch(const char *text, bool *value, struct error *err)
{
    /* In pairs: each false word, and then its opposite. */
    static const char *const WORDS[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (view_is_any_case(view_of(text), WORDS[i])) {
            *value = i % 2;
            return STATUS_OK;
        }
    return error_set(err, STATUS_BAD_REQUEST, "\"%s\" is neither true nor false", text);
}

static enum status parse_number(const struct flag *flag, const char *text, unsigned *value,
                                struct error *err)
{
    uint64_t number, most = flag->most ? flag->most : UINT_MAX;
    if (!view_to_u64(view_of(text), &number) || number < flag->least || number > most)
        return error_set(err, STATUS_BAD_REQUEST,
                         "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64, text,
                         flag->least, most);
    *value = (unsigned)number;
    return STATUS_OK;
}

static enum status parse_size(const struct flag *flag, const char *text, uint64_t *value,
                              struct error *err)
{
    static const char UNITS[] = "KMGT";
    struct view digits = {text, strspn(text, "0123456789")};
    const char *rest = text + digits.size;
    const char *unit = *rest ? strchr(UNITS, toupper((unsigned char)*rest)) : NULL;
    uint64_t scale = unit ? (uint64_t)1 << 10 * (unit - UNITS + 1) : 1;
    bool ends_well = unit ? !rest[1] || !strcmp(rest + 1, "iB") : !*rest;
    if (!ends_well || !view_to_u64(digits, value) || __builtin_mul_overflow(*value, scale, value))
        return error_set(err, STATUS_BAD_REQUEST, "\"%s\" is not a size such as 512M or 4G", text);
    bool too_small = *value < flag->least;
    if (too_small || (flag->most && *value > flag->most))
        return error_set(err, STATUS_BAD_REQUEST, "it must be at %s %" PRIu64 " bytes",
                         too_small ? "least" : "most", too_small ? flag->least : flag->most);
    return STATUS_OK;
}

static enum status assign(struct flag_parser *parser, const struct flag *flag, const char *text,
                          struct error *err)
{
    void *field = parser->options + flag->offset;
    if (!*text)
        return error_set(err, STATUS_BAD_REQUEST, "the value is empty");
    switch (flag->kind) {
    case FLAG_SWITCH:
        return parse_switch(text, field, err);
    case FLAG_LIST:
        return string_list_add(field, text, parser->arena, err);
    case FLAG_NUMBER:
        return parse_number(flag, text, field, err);
    case FLAG_SIZE:
        return parse_size(flag, text, field, err);
    default:
        *(const char **)field = text;
        return STATUS_OK;
    }
}

/* `options` is zeroed, and has room for every flag and three more. */
static void list_long_options(const struct cli_command *command, struct option *options)
{
    *options++ = (struct option){"help", no_argument, NULL, FOUND_HELP};
    *options++ = (struct option){"version", no_argument, NULL, FOUND_VERSION};
    for (size_t i = 0; i < command->flag_count; i++) {
        const struct flag *flag = &command->flags[i];
        int has_value = flag->kind == FLAG_SWITCH ? optional_argument : required_argument;
        *options++ = (struct option){flag->name, has_value, NULL, FOUND_FLAG + (int)i};
    }
}

/* getopt_long() also takes abbreviations, and runs such as -hh. Both are refused, since a script
 * that abbreviates a flag would break when another flag is added. */
static bool is_written_in_full(struct view written, const struct option *options)
{
    if (!view_starts_with(written, view_of("--")))
        return view_is(written, "-h");
    for (; options->name; options++)
        if (view_is(view_after(written, 2), options->name))
            return true;
    return false;
}

/* `value` is what getopt_long() found for the flag in `word`, or NULL. */
static enum status take_flag(struct flag_parser *parser, size_t row, const char *word,
                             const char *value, struct error *err)
{
    const struct flag *flag = &parser->command->flags[row];
    bool took_next_flag = value && !strchr(word, '=') && !strncmp(value, "--", 2);
    if (flag->kind != FLAG_SWITCH && (!value || took_next_flag))
        return error_set(err, STATUS_BAD_REQUEST, "--%s needs a value", flag->name);
    parser->given[row] = true;
    if (assign(parser, flag, value ? value : "true", err) != STATUS_OK)
        return error_context(err, "--%s", flag->name);
    return STATUS_OK;
}

/* Takes what getopt_long() has just `found` in `word`. */
static enum status take_word(struct flag_parser *parser, const struct option *options,
                             const char *word, int found, struct error *err)
{
    if (found == FOUND_OPERAND)
        return string_list_add(&parser->operands, word, parser->arena, err);
    struct view written = {word, strcspn(word, "=")};
    bool is_short_with_value = word[1] != '-' && word[written.size];
    if (found == FOUND_UNKNOWN || is_short_with_value || !is_written_in_full(written, options))
        return error_set(err, STATUS_BAD_REQUEST, "there is no flag %.*s", VIEW_ARGS(written));
    switch (found) {
    case FOUND_HELP:
        parser->wants_help = true;
        return STATUS_OK;
    case FOUND_VERSION:
        parser->wants_version = true;
        return STATUS_OK;
    case FOUND_NO_VALUE:
        return take_flag(parser, (size_t)(optopt - FOUND_FLAG), word, NULL, err);
    default:
        return take_flag(parser, (size_t)(found - FOUND_FLAG), word, optarg, err);
    }
}

static enum status take_arguments(struct flag_parser *parser, int argc, char **argv,
                                  struct error *err)
{
    struct option options[MAX_FLAGS + 3] = {0};
    list_long_options(parser->command, options);
    optind = 0; /* starts anew, at argv[1] */
    for (int at = 1;; at = optind) {
        int found = getopt_long(argc, argv, SHORT_OPTIONS, options, NULL);
        if (found == -1)
            break;
        TRY(take_word(parser, options, argv[at], found, err));
    }
    for (int at = optind; at < argc; at++) /* those after "--" */
        TRY(string_list_add(&parser->operands, argv[at], parser->arena, err));
    return STATUS_OK;
}

static enum status assign_variable(struct flag_parser *parser, const struct flag *flag,
                                   const char *text, struct error *err)
{
    if (flag->kind != FLAG_LIST)
        return assign(parser, flag, text, err);
    for (struct view rest = view_of(text), item; view_split(&rest, ',', &item);) {
        const char *copy = arena_copy(parser->arena, item);
        TRY(copy ? assign(parser, flag, copy, err) : error_no_memory(err));
    }
    return STATUS_OK;
}

static enum status take_default(struct flag_parser *parser, const struct flag *flag,
                                struct error *err)
{
    char variable[MAX_NAME];
    snprintf(variable, sizeof variable, "SLABD_%s", flag->name);
    for (char *c = variable; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    const char *text = flag->help ? getenv(variable) : NULL;
    if (!text || !*text)
        return flag->fallback ? assign(parser, flag, flag->fallback, err) : STATUS_OK;
    if (assign_variable(parser, flag, text, err) != STATUS_OK)
        return error_context(err, "%s", variable);
    return STATUS_OK;
}

static enum status parse(struct flag_parser *parser, int argc, char **argv, struct error *err)
{
    const struct cli_command *command = parser->command;
    TRY(take_arguments(parser, argc, argv, err));
    if (parser->wants_help || parser->wants_version)
        return STATUS_OK;
    for (size_t i = 0; i < command->flag_count; i++)
        if (!parser->given[i])
            TRY(take_default(parser, &command->flags[i], err));
    if (parser->operands.count < command->least_operands)
        return error_set(err, STATUS_BAD_REQUEST, "%s is missing", command->operands);
    if (parser->operands.count > command->most_operands)
        return error_set(err, STATUS_BAD_REQUEST, "unexpected argument \"%s\"",
                         parser->operands.items[command->most_operands]);
    return STATUS_OK;
}

static void print_help(const struct cli_command *command)
{
    printf("usage: %s%s%s%s\n\n%s\n", command->name, command->flag_count ? " [flags]" : "",
           command->operands ? " " : "", command->operands ? command->operands : "",
           command->summary);
    if (!command->flag_count)
        return;
    putchar('\n');
    for (size_t i = 0; i < command->flag_count; i++) {
        const struct flag *flag = &command->flags[i];
        char form[MAX_NAME];
        if (!flag->help)
            continue;
        snprintf(form, sizeof form, "--%s %s", flag->name,
                 flag->value_name ? flag->value_name : "");
        printf("  %-22s %s%s", form, flag->help, flag->kind == FLAG_LIST ? "; may repeat" : "");
        if (flag->fallback)
            printf(" (default %s)", flag->fallback);
        putchar('\n');
    }
    puts("\nEach flag has a variable: --some-flag is SLABD_SOME_FLAG. Commas separate the values\n"
         "of one that may repeat.");
}

int flags_refuse(const struct cli_command *command, const char *message)
{
    fprintf(stderr, "%s: %s\nTry '%s --help'.\n", command->name, message, command->name);
    return EXIT_USAGE;
}

bool flags_parse(const struct cli_command *command, int argc, char **argv, struct arena *arena,
                 void *options, struct string_list *operands, int *exit_code)
{
    struct flag_parser parser = {.command = command, .arena = arena, .options = options};
    struct error err;
    assert(command->flag_count <= MAX_FLAGS);
    *exit_code = EXIT_SUCCESS;
    if (parse(&parser, argc, argv, &err) != STATUS_OK) {
        *exit_code = flags_refuse(command, err.message);
        return false;
    }
    if (parser.wants_help)
        print_help(command);
    else if (parser.wants_version)
        puts("slabd " SLABD_VERSION);
    if (operands)
        *operands = parser.operands;
    return !parser.wants_help && !parser.wants_version;
}
