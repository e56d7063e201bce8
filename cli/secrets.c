/* Reads tokens and key files, and checks that a token can be sent in a header. */
#include "cli/secrets.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { FILE_BYTES = 256 * 1024, TOKEN_BYTES = 4096 };

enum status secret_read_file(const char *path, struct arena *arena, const char **text,
                             struct error *err)
{
    char *buffer = arena_alloc(arena, FILE_BYTES + 1);
    if (!buffer)
        return error_no_memory(err);
    FILE *file = fopen(path, "re");
    if (!file)
        return error_errno(err, errno, "cannot open the file");
    size_t size = fread(buffer, 1, FILE_BYTES + 1, file);
    int code = ferror(file) ? errno : 0;
    fclose(file);
    if (code)
        return error_errno(err, code, "cannot read the file");
    if (size > FILE_BYTES || memchr(buffer, '\0', size))
        return error_set(err, STATUS_BAD_FILE, "the file must be text of at most %d bytes",
                         FILE_BYTES);
    buffer[size] = '\0';
    *text = buffer;
    return STATUS_OK;
}

/* An empty variable is as good as none, since that is how compose files pass on an unset one. */
static const char *value_of(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static bool can_be_sent(struct view token)
{
    for (size_t i = 0; i < token.size; i++)
        if ((unsigned char)token.data[i] <= ' ' || (unsigned char)token.data[i] > '~')
            return false;
    return token.size && token.size <= TOKEN_BYTES;
}

enum status secret_take_token(const char *variable, struct arena *arena, struct view *token,
                              struct error *err)
{
    char file_variable[64];
    snprintf(file_variable, sizeof file_variable, "%s_FILE", variable);
    const char *text = value_of(variable), *path = value_of(file_variable);
    *token = (struct view){0};
    if (text && path)
        return error_set(err, STATUS_BAD_REQUEST, "set %s or %s, not both", variable,
                         file_variable);
    if (path && secret_read_file(path, arena, &text, err) != STATUS_OK)
        return error_context(err, "%s", file_variable);
    if (!text)
        return STATUS_OK;
    *token = view_trim(view_of(text));
    if (!can_be_sent(*token))
        return error_set(err, STATUS_BAD_REQUEST,
                         "%s must give 1 to %d ASCII characters without spaces; `openssl rand -hex "
                         "32` makes a good token",
                         path ? file_variable : variable, TOKEN_BYTES);
    token->data = arena_copy(arena, *token);
    unsetenv(variable);
    unsetenv(file_variable);
    return token->data ? STATUS_OK : error_no_memory(err);
}
