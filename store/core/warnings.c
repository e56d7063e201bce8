/* Lists of warnings: adding to one, walking it, and giving it as JSON. */
#include "store/core/warnings.h"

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

json_t *warnings_to_json(struct view list)
{
    json_t *array = json_array();
    for (const char *message; (message = warnings_next(&list));)
        array = document_append(array, document_text(message));
    return array;
}
