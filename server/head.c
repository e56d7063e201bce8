#include "server/head.h"

#include "server/codes.h"

enum { MAX_METHOD_BYTES = 32, LINE_EXTRAS = 64 /* room for the method and the version */ };

static bool is_token_char(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || (c >= '0' && c <= '9') ||
           (c && strchr("!#$%&'*+.^_`|~", c));
}

static char *skip_token(char *text)
{
    while (is_token_char(*text))
        text++;
    return text;
}

static enum status refuse_url(struct head *head, struct error *err)
{
    head->refusal = HTTP_URL_TOO_LONG;
    return error_set(err, STATUS_TOO_LARGE, "the URL is longer than %d bytes; split the request",
                     HEAD_MAX_URL_BYTES);
}

static enum status check_sizes(struct head *head, size_t size, struct error *err)
{
    size_t line_bytes = head->line_bytes ? head->line_bytes : size;
    if (line_bytes > HEAD_MAX_URL_BYTES + LINE_EXTRAS)
        return refuse_url(head, err);
    if (size - line_bytes <= HEAD_MAX_HEADER_BYTES + strlen("\r\n"))
        return STATUS_OK;
    head->refusal = HTTP_HEADERS_TOO_LARGE;
    return error_set(err, STATUS_TOO_LARGE, "the headers are longer than %d bytes; send fewer",
                     HEAD_MAX_HEADER_BYTES);
}

enum status head_measure(struct head *head, struct view input, size_t *size, struct error *err)
{
    *size = 0;
    if (!is_token_char(input.data[0]))
        return error_set(err, STATUS_BAD_REQUEST,
                         "this is not an HTTP request; if the URL has https://, try http://");
    for (const char *end;
         !*size && (end = memchr(input.data + head->scanned, '\n', input.size - head->scanned));) {
        head->scanned = (size_t)(end + 1 - input.data);
        if (!head->lines++)
            head->line_bytes = head->scanned;
        else if (end[-1] == '\n' || (end[-1] == '\r' && end[-2] == '\n'))
            *size = head->scanned;
    }
    head->scanned = input.size;
    return check_sizes(head, *size ? *size : input.size, err);
}

/* Ends the line with a NUL, and moves past it. NULL if it holds a NUL or a CR of its own. */
static char *take_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    *rest = end + (*end == '\r');
    if (**rest != '\n')
        return NULL;
    ++*rest;
    *end = '\0';
    return line;
}

static enum status refuse_control(size_t number, struct error *err)
{
    return error_set(err, STATUS_BAD_REQUEST, "line %zu of the request holds a NUL or a stray CR",
                     number);
}

static enum status parse_request_line(struct head *head, char *line, struct error *err)
{
    char *first = skip_token(line), *last = strrchr(line, ' ');
    if (*first != ' ' || first - line > MAX_METHOD_BYTES || last <= first + 1 ||
        strncmp(last, " HTTP/", strlen(" HTTP/")) != 0)
        return error_set(err, STATUS_BAD_REQUEST,
                         "the request must start with a line such as \"GET /path HTTP/1.1\"");
    *first = *last = '\0';
    head->method = line;
    head->target = first + 1;
    if (last - head->target > HEAD_MAX_URL_BYTES)
        return refuse_url(head, err);
    if (strpbrk(head->target, " \t"))
        return error_set(err, STATUS_BAD_REQUEST, "the URL holds a space; write it as %%20");
    head->is_old = !strcmp(last + 1, "HTTP/1.0");
    if (head->is_old || !strcmp(last + 1, "HTTP/1.1"))
        return STATUS_OK;
    head->refusal = HTTP_VERSION_NOT_SUPPORTED;
    return error_set(err, STATUS_BAD_REQUEST, "the server speaks HTTP/1.1 and HTTP/1.0 only");
}

static enum status parse_field(char *line, size_t number, struct field *field, struct error *err)
{
    char *colon = skip_token(line);
    if (colon == line || *colon != ':')
        return error_set(err, STATUS_BAD_REQUEST,
                         "line %zu of the request is not a header such as \"Name: value\"", number);
    struct view value = view_trim(view_of(colon + 1));
    char *start = (char *)value.data;
    start[value.size] = '\0';
    *field = (struct field){{line, (size_t)(colon - line)}, start};
    return STATUS_OK;
}

static bool lists_word(const char *value, const char *wanted)
{
    for (struct view rest = view_of(value), word; view_split(&rest, ',', &word);)
        if (view_is_any_case(view_trim(word), wanted))
            return true;
    return false;
}

static enum status read_framing(struct head *head, const struct field *field, struct error *err)
{
    struct view value = view_of(field->value);
    head->is_chunked = field_is(field, "Transfer-Encoding");
    if (head->is_chunked && (head->is_old || !view_is_any_case(value, "chunked")))
        return error_set(err, STATUS_BAD_REQUEST,
                         "the only Transfer-Encoding taken is chunked, with HTTP/1.1");
    if (head->is_chunked || view_to_u64(value, &head->length))
        return STATUS_OK;
    head->length = UINT64_MAX; /* past every limit */
    return value.size && strspn(value.data, "0123456789") == value.size
               ? STATUS_OK
               : error_set(err, STATUS_BAD_REQUEST, "Content-Length must be a whole number");
}

static enum status read_fields(struct head *head, struct error *err)
{
    const struct field *framing = NULL;
    bool has_host = false, keeps_alive = !head->is_old;
    for (const struct field *at = head->fields; at < head->fields + head->field_count; at++) {
        if (field_is(at, "Content-Length") || field_is(at, "Transfer-Encoding")) {
            if (framing)
                return error_set(err, STATUS_BAD_REQUEST,
                                 "send one Content-Length or one Transfer-Encoding, not several");
            framing = at;
        } else if (field_is(at, "Host")) {
            if (has_host)
                return error_set(err, STATUS_BAD_REQUEST, "send one Host, not several");
            has_host = true;
        } else if (field_is(at, "Connection")) {
            head->closes |= lists_word(at->value, "close");
            keeps_alive |= lists_word(at->value, "keep-alive");
        } else if (field_is(at, "Expect")) {
            head->expects_continue |= !head->is_old && lists_word(at->value, "100-continue");
        }
    }
    head->closes |= !keeps_alive;
    return framing ? read_framing(head, framing, err) : STATUS_OK;
}

enum status head_parse(struct head *head, struct view text, struct arena *arena, struct error *err)
{
    size_t count = head->lines - 2; /* less the first and the blank one */
    char *rest = arena_copy(arena, text);
    head->fields = arena_alloc(arena, count * sizeof *head->fields);
    if (!rest || !head->fields)
        return error_no_memory(err);
    char *line = take_line(&rest);
    TRY(line ? parse_request_line(head, line, err) : refuse_control(1, err));
    for (; head->field_count < count; head->field_count++) {
        size_t number = head->field_count + 2;
        line = take_line(&rest);
        TRY(line ? parse_field(line, number, &head->fields[head->field_count], err)
                 : refuse_control(number, err));
    }
    return read_fields(head, err);
}

const char *head_find(const struct head *head, const char *name)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (field_is(&head->fields[i], name))
            return head->fields[i].value;
    return NULL;
}
