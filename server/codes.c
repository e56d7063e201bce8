#include "server/codes.h"

const char *code_title(unsigned code)
{
    static const char *const TITLES[HTTP_CODES] = {
        [200] = "OK",
        [201] = "Created",
        [202] = "Accepted",
        [204] = "No Content",
        [206] = "Partial Content",
        [304] = "Not Modified",
        [307] = "Temporary Redirect",
        [400] = "Bad Request",
        [401] = "Unauthorized",
        [403] = "Forbidden",
        [404] = "Not Found",
        [405] = "Method Not Allowed",
        [409] = "Conflict",
        [413] = "Content Too Large",
        [414] = "URI Too Long",
        [416] = "Range Not Satisfiable",
        [422] = "Unprocessable Content",
        [431] = "Request Header Fields Too Large",
        [500] = "Internal Server Error",
        [503] = "Service Unavailable",
        [505] = "HTTP Version Not Supported",
        [507] = "Insufficient Storage",
    };
    return code < HTTP_CODES && TITLES[code] ? TITLES[code] : "Unknown";
}
