/* Judges a caller by its token, its Host and its Origin. */
#include "server/access/access.h"

#include <arpa/inet.h>

#define CHALLENGE "Bearer realm=\"slabd\""

static const struct access_refusal NO_TOKEN = {
    401, CHALLENGE, "this needs a token; send it in the header \"Authorization: Bearer TOKEN\""};
static const struct access_refusal WRONG_TOKEN = {
    401, CHALLENGE ", error=\"invalid_token\"",
    "the token is not one of this server's; ask its operator for the current one"};
static const struct access_refusal READ_TOKEN = {
    403, CHALLENGE ", error=\"insufficient_scope\"",
    "the read token cannot change anything; send the server's SLABD_WRITE_TOKEN"};
static const struct access_refusal READ_ONLY = {
    403, NULL, "this server is read-only; to allow writes, start it with SLABD_WRITE_TOKEN set"};
static const struct access_refusal OTHER_SITE = {
    403, NULL, "the Origin is another site, which may not write; --cors ORIGIN lets one do so"};
static const struct access_refusal OTHER_HOST = {
    403, NULL,
    "the Host is not a loopback name; use localhost, or start the server with --allow-host NAME "
    "or with a token"};

/* Its time depends on the length of `given` alone. */
static bool token_equals(struct view token, struct view given)
{
    volatile size_t difference = token.size ^ given.size;
    if (!token.size)
        return false;
    for (size_t i = 0; i < given.size; i++)
        difference |= (unsigned char)(given.data[i] ^ token.data[i % token.size]);
    return !difference;
}

static struct view bearer_of(const char *authorization)
{
    struct view rest = view_of(authorization ? authorization : ""), scheme;
    view_split(&rest, ' ', &scheme);
    return view_is_any_case(scheme, "Bearer") ? view_trim(rest) : (struct view){0};
}

static bool is_listed(struct view text, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (view_is_any_case(text, list[i]))
            return true;
    return false;
}

/* Without its port, or the dot that may end a name. */
static struct view name_of(const char *host)
{
    const char *bracket = host[0] == '[' ? strchr(host, ']') : NULL;
    const char *end = bracket ? bracket + 1 : strchrnul(host, ':');
    struct view name = view_trim((struct view){host, (size_t)(end - host)});
    name.size -= name.size && name.data[name.size - 1] == '.';
    return name;
}

static bool is_loopback_name(struct view name)
{
    char text[INET_ADDRSTRLEN] = "";
    struct in_addr address;
    if (view_starts_with(name, view_of("127.")) && name.size < sizeof text) {
        memcpy(text, name.data, name.size);
        if (inet_pton(AF_INET, text, &address) == 1)
            return true;
    }
    return view_is_any_case(name, "localhost") || view_is(name, "[::1]") ||
           view_ends_with_any_case(name, ".localhost");
}

/* A site can point its own name at 127.0.0.1, and a browser then lets its pages read from us. */
static bool is_rebound(const struct access *access, const char *host)
{
    if (!host || access->is_exposed || access->read_token.size || access->write_token.size)
        return false;
    struct view name = name_of(host);
    return !is_loopback_name(name) && !is_listed(name, access->hosts, access->host_count);
}

/* The scheme is not compared, as a proxy in front may have ended TLS. */
static bool may_write_from(const struct access *access, const struct caller *caller)
{
    if (!caller->origin)
        return true;
    const char *mark = strstr(caller->origin, "://");
    return mark && ((caller->host && view_is_any_case(view_of(mark + 3), caller->host)) ||
                    is_listed(view_of(caller->origin), access->origins, access->origin_count));
}

static const struct access_refusal *check_token(const struct access *access, struct view given,
                                                enum need need)
{
    bool writes = token_equals(access->write_token, given);
    bool reads = token_equals(access->read_token, given);
    if (writes || (reads && need == NEED_READ))
        return NULL;
    if (reads)
        return access->write_token.size ? &READ_TOKEN : &READ_ONLY;
    return given.size ? &WRONG_TOKEN : &NO_TOKEN;
}

const struct access_refusal *access_check(const struct access *access, const struct caller *caller,
                                          enum need need)
{
    if (is_rebound(access, caller->host))
        return &OTHER_HOST;
    if (need == NEED_NO_TOKEN)
        return NULL;
    if (need == NEED_WRITE && !may_write_from(access, caller))
        return &OTHER_SITE;
    if (access->read_token.size || (need == NEED_WRITE && access->write_token.size))
        return check_token(access, bearer_of(caller->authorization), need);
    return need == NEED_WRITE && access->is_exposed ? &READ_ONLY : NULL;
}

bool access_shares_with(const struct access *access, const char *origin)
{
    return origin && (is_listed(view_of(origin), access->origins, access->origin_count) ||
                      is_listed(view_of("*"), access->origins, access->origin_count));
}

enum status access_validate(const struct access *access, struct error *err)
{
    for (size_t i = 0; i < access->host_count; i++) {
        const char *host = access->hosts[i];
        if (!*host || !view_is(name_of(host), host) || strpbrk(host, "/*"))
            return error_set(err, STATUS_BAD_REQUEST,
                             "--allow-host takes a bare name such as lab.example, not \"%s\"",
                             host);
    }
    for (size_t i = 0; i < access->origin_count; i++) {
        const char *origin = access->origins[i], *mark = strstr(origin, "://");
        if (strcmp(origin, "*") != 0 && (!mark || !mark[3] || strpbrk(mark + 3, "/*")))
            return error_set(err, STATUS_BAD_REQUEST,
                             "--cors takes * or an origin such as http://localhost:8888, with no "
                             "slash after it, not \"%s\"",
                             origin);
    }
    return STATUS_OK;
}

const char *access_summary(const struct access *access)
{
    if (access->read_token.size)
        return access->write_token.size
                   ? "reads and writes need a token"
                   : "reads need a token; SLABD_WRITE_TOKEN would allow writes";
    if (access->write_token.size)
        return "anyone who can connect may read; writes need the token";
    return access->is_exposed
               ? "anyone who can connect may read; SLABD_WRITE_TOKEN would allow writes"
               : "anyone on this machine may read and write";
}
