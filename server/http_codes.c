/* The titles of problems. They are part of the API, and libmicrohttpd's change with its version. */
#include "server/http_codes.h"

const char *http_code_title(unsigned code)
{
    static const char *const TITLES[HTTP_CODES] = {
        [400] = "Bad Request",
        [401] = "Unauthorized",
        [403] = "Forbidden",
        [404] = "Not Found",
        [405] = "Method Not Allowed",
        [409] = "Conflict",
        [412] = "Precondition Failed",
        [413] = "Content Too Large",
        [414] = "URI Too Long",
        [416] = "Range Not Satisfiable",
        [422] = "Unprocessable Content",
        [431] = "Request Header Fields Too Large",
        [500] = "Internal Server Error",
        [503] = "Service Unavailable",
        [507] = "Insufficient Storage",
    };
    return code < HTTP_CODES && TITLES[code] ? TITLES[code] : "Unknown";
}
