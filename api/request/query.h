/* Typed query parameters. Each leaves its output alone when the parameter is absent, and says what
 * would be accepted when it is malformed. */
#pragma once

#include "server/request.h"

enum status query_bool(const struct request *req, const char *name, bool *value, struct error *err);
enum status query_u64(const struct request *req, const char *name, uint64_t most, uint64_t *value,
                      struct error *err);

/* Whether `name` matches any `match=` glob; true if there is none. */
bool query_matches(const struct request *req, struct view name);

/* STATUS_TOO_LARGE if trying the `match` parameters on so many names would be long work. */
enum status query_check_globs(const struct request *req, uint64_t names, struct error *err);

struct reply_format {
    const char *name;
    const char *media_type;
};

/* The index of the format that `format=` names; without it, of the one that Accept prefers;
 * without that, it is left alone. */
enum status query_format(struct request *req, const struct reply_format *formats, size_t count,
                         size_t *chosen, struct error *err);

/* The same for a name that came some other way. */
enum status query_format_named(const char *name, const struct reply_format *formats, size_t count,
                               size_t *chosen, struct error *err);
