/* cmocka, after the headers that it needs, and assertions for slabd's own types. */
#pragma once

#include "base/error.h"
#include "base/view.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define OK(call) assert_int_equal(call, STATUS_OK)
#define assert_view_is(view, text) check_view(view, text, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

static inline void check_view(struct view view, const char *text, const char *file, int line)
{
    if (!view_is(view, text)) {
        print_error("\"%.*s\" is not \"%s\"\n", VIEW_ARGS(view), text);
        _fail(file, line);
    }
}

static inline void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (!text || !strstr(text, part)) {
        print_error("\"%.600s\" does not hold \"%s\"\n", text ? text : "(null)", part);
        _fail(file, line);
    }
}
