/* Who may read, and who may write. */
#pragma once

#include "base/error.h"
#include "base/view.h"

/* Borrows everything. A zeroed one is that of a loopback server without tokens. */
struct access {
    struct view read_token, write_token; /* empty for none */
    bool is_exposed;                     /* it listens beyond loopback */
    const char *const *hosts;            /* names to take in Host, beside those of loopback */
    size_t host_count;
    const char *const *origins; /* other sites whose pages may call; "*" lets any of them read */
    size_t origin_count;
};

/* What a request says of its sender; NULL for a header that is absent. */
struct caller {
    const char *authorization, *host, *origin;
};

enum need { NEED_NO_TOKEN, NEED_READ, NEED_WRITE };

struct access_refusal {
    unsigned code;
    const char *challenge; /* for WWW-Authenticate, or NULL */
    const char *detail;
};

/* NULL if the caller may go on. It makes no system call, and its time tells nothing of a token. */
const struct access_refusal *access_check(const struct access *access, const struct caller *caller,
                                          enum need need);

/* Whether a page from this origin, which may be NULL, may see replies. */
bool access_shares_with(const struct access *access, const char *origin);

/* Refuses a host or an origin that no request could match. */
enum status access_validate(const struct access *access, struct error *err);

/* Who may do what, as a phrase for the operator. */
const char *access_summary(const struct access *access);
