/* Reads typed query parameters, tries `match=` globs, and chooses a format from Accept. */
#include "api/request/query.h"

#include "base/number.h"
#include "server/reply.h"

#include <inttypes.h>
#include <stdio.h>

enum status query_bool(const struct request *req, const char *name, bool *value, struct error *err)
{
    const char *text = request_parameter(req, name);
    if (text && !view_to_bool(view_of(text), value))
        return error_set(err, STATUS_BAD_REQUEST, "%s must be true or false, not \"%.100s\"", name,
                         text);
    return STATUS_OK;
}

enum status query_u64(const struct request *req, const char *name, uint64_t most, uint64_t *value,
                      struct error *err)
{
    const char *text = request_parameter(req, name);
    uint64_t number;
    if (!text)
        return STATUS_OK;
    if (!view_to_u64(view_of(text), &number) || number > most)
        return error_set(err, STATUS_BAD_REQUEST,
                         "%s must be a whole number from 0 to %" PRIu64 ", not \"%.100s\"", name,
                         most, text);
    *value = number;
    return STATUS_OK;
}

enum status query_check_globs(const struct request *req, uint64_t names, struct error *err)
{
    enum { BYTES_PER_TRY = 64, FREE_TRIES = 16, MOST_TRIES = 1 << 24 }; /* some seconds of work */
    size_t count, tries = 0;
    const struct parameter *parameters = request_parameters(req, &count);
    for (size_t i = 0; i < count; i++)
        if (!strcmp(parameters[i].name, "match"))
            tries += 1 + strlen(parameters[i].value) / BYTES_PER_TRY;
    if (tries <= FREE_TRIES || names <= MOST_TRIES / tries)
        return STATUS_OK;
    uint64_t most = MOST_TRIES / names;
    return error_set(err, STATUS_TOO_LARGE,
                     "a list of %" PRIu64 " names takes at most %" PRIu64
                     " patterns, and each %d bytes of one count as another; give fewer",
                     names, most > FREE_TRIES ? most : FREE_TRIES, BYTES_PER_TRY);
}

bool query_matches(const struct request *req, struct view name)
{
    size_t count;
    const struct parameter *parameters = request_parameters(req, &count);
    bool filtered = false;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(parameters[i].name, "match"))
            continue;
        if (view_matches_glob(name, view_of(parameters[i].value)))
            return true;
        filtered = true;
    }
    return !filtered;
}

/* How much an Accept header wants a media type: its most specific entry decides. */
struct preference {
    double quality;
    int specificity;
};

static int specificity_of(struct view entry, const char *media_type)
{
    struct view type = {media_type, strcspn(media_type, ";")};
    if (view_is(entry, "*/*"))
        return 1;
    if (view_ends_with_any_case(entry, "/*"))
        return strncasecmp(entry.data, media_type, entry.size - 1) ? 0 : 2;
    return entry.size == type.size && !strncasecmp(entry.data, type.data, type.size) ? 3 : 0;
}

static double quality_of(struct view options)
{
    double quality;
    for (struct view option; view_split(&options, ';', &option);) {
        option = view_trim(option);
        if (view_starts_with(option, view_of("q=")) &&
            number_parse_double(view_after(option, 2), &quality))
            return quality;
    }
    return 1;
}

static struct preference preference_for(const char *accept, const char *media_type)
{
    struct preference best = {0};
    for (struct view rest = view_of(accept), entry, type; view_split(&rest, ',', &entry);) {
        view_split(&entry, ';', &type);
        int specificity = specificity_of(view_trim(type), media_type);
        if (specificity > best.specificity)
            best = (struct preference){quality_of(entry), specificity};
    }
    return best;
}

static void choose_accepted(const char *accept, const struct reply_format *formats, size_t count,
                            size_t *chosen)
{
    struct preference best = {0};
    if (*chosen < count)
        best = preference_for(accept, formats[*chosen].media_type);
    for (size_t i = 0; i < count; i++) {
        struct preference next = preference_for(accept, formats[i].media_type);
        if (next.quality > best.quality || (next.quality > 0 && next.quality == best.quality &&
                                            next.specificity > best.specificity)) {
            best = next;
            *chosen = i;
        }
    }
}

enum status query_format_named(const char *name, const struct reply_format *formats, size_t count,
                               size_t *chosen, struct error *err)
{
    char known[256] = "";
    for (size_t i = 0; i < count; i++)
        if (!strcmp(name, formats[i].name)) {
            *chosen = i;
            return STATUS_OK;
        }
    for (size_t i = 0; i < count; i++) {
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", formats[i].name);
    }
    return error_set(err, STATUS_BAD_REQUEST, "format must be one of %s, not \"%.100s\"", known,
                     name);
}

enum status query_format(struct request *req, const struct reply_format *formats, size_t count,
                         size_t *chosen, struct error *err)
{
    const char *name = request_parameter(req, "format");
    if (name)
        return query_format_named(name, formats, count, chosen, err);
    const char *accept = request_header(req, "Accept");
    reply_header(req, "Vary", "Accept");
    if (accept && strcmp(accept, "*/*"))
        choose_accepted(accept, formats, count, chosen);
    return STATUS_OK;
}
