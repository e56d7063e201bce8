#include "store/warnings.h"

#include <stdarg.h>
#include <stdio.h>

void warnings_add(struct bytes *list, const char *format, ...)
{
    char message[512];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    size_t count = 0;
    struct view rest = bytes_view(list);
    for (const char *earlier; (earlier = warnings_next(&rest)); count++)
        if (!strcmp(earlier, message))
            return;
    if (count < MAX_WARNINGS)
        bytes_put(list, message, strlen(message) + 1);
}

const char *warnings_next(struct view *list)
{
    const char *message = list->data;
    const char *end = list->size ? memchr(message, '\0', list->size) : NULL;
    if (!end)
        return NULL;
    *list = view_after(*list, (size_t)(end - message) + 1);
    return message;
}

void warnings_write(struct view list, struct json_writer *json)
{
    json_write_array(json, "warnings");
    for (const char *message; (message = warnings_next(&list));)
        json_write_string(json, NULL, message);
    json_write_array_end(json);
}
