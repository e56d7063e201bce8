/* A recursive-descent check of JSON. Walking a checked value scans its parts again. */
#include "store/json/raw_json.h"

#include "base/hash.h"
#include "base/number.h"

enum { MAX_DEPTH = 64 };

struct raw_json_cursor {
    const char *at;
    const char *end;
    const char *problem;
};

static bool fail(struct raw_json_cursor *scanner, const char *problem)
{
    scanner->problem = problem;
    return false;
}

static char peek(const struct raw_json_cursor *scanner)
{
    return (char)(scanner->at < scanner->end ? *scanner->at : '\0');
}

static bool take(struct raw_json_cursor *scanner, char c)
{
    bool found = peek(scanner) == c;
    scanner->at += found;
    return found;
}

static struct view remainder_of(const struct raw_json_cursor *scanner)
{
    return (struct view){scanner->at, (size_t)(scanner->end - scanner->at)};
}

static bool take_word(struct raw_json_cursor *scanner, const char *word)
{
    bool found = view_starts_with(remainder_of(scanner), view_of(word));
    scanner->at += found ? strlen(word) : 0;
    return found;
}

static void skip_space(struct raw_json_cursor *scanner)
{
    for (char c; (c = peek(scanner)) == ' ' || c == '\n' || c == '\r' || c == '\t';)
        scanner->at++;
}

static bool take_digits(struct raw_json_cursor *scanner)
{
    const char *start = scanner->at, *at = start;
    /* Eight at a time, since a loop over a run of unknown length ends in a mispredicted branch. */
    uint64_t others = 0;
    for (uint64_t chunk; !others && scanner->end - at >= 8;) {
        memcpy(&chunk, at, sizeof chunk);
        chunk ^= 0x3030303030303030;
        others = ((chunk + 0x7676767676767676) | chunk) & 0x8080808080808080;
        if (!others)
            at += 8;
    }
    if (others)
        at += __builtin_ctzll(others) / 8;
    else
        while (at < scanner->end && (unsigned char)(*at - '0') < 10)
            at++;
    scanner->at = at;
    return scanner->at > start || fail(scanner, "expected a digit");
}

static bool take_number(struct raw_json_cursor *scanner)
{
    take(scanner, '-');
    if (!take(scanner, '0') && !take_digits(scanner))
        return false;
    if (take(scanner, '.') && !take_digits(scanner))
        return false;
    if (!take(scanner, 'e') && !take(scanner, 'E'))
        return true;
    if (!take(scanner, '+'))
        take(scanner, '-');
    return take_digits(scanner);
}

static bool take_hex4(struct raw_json_cursor *scanner, uint32_t *code)
{
    *code = 0;
    for (int i = 0; i < 4; i++, scanner->at++) {
        int digit = hex_digit_value(peek(scanner));
        if (digit < 0)
            return fail(scanner, "expected four hex digits after \\u");
        *code = *code << 4 | (uint32_t)digit;
    }
    return true;
}

/* What follows a backslash. */
static bool take_escape(struct raw_json_cursor *scanner, uint32_t *code)
{
    static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
    for (size_t i = 0; LETTERS[i]; i++)
        if (take(scanner, LETTERS[i])) {
            *code = (uint32_t)MEANINGS[i];
            return true;
        }
    if (!take(scanner, 'u'))
        return fail(scanner, "unknown escape");
    if (!take_hex4(scanner, code))
        return false;
    if (*code < 0xD800 || *code > 0xDFFF)
        return true;
    uint32_t low;
    if (*code > 0xDBFF || !take_word(scanner, "\\u") || !take_hex4(scanner, &low) || low < 0xDC00 ||
        low > 0xDFFF)
        return fail(scanner, "half of a surrogate pair");
    *code = 0x10000 + ((*code - 0xD800) << 10) + (low - 0xDC00);
    return true;
}

/* Over the ASCII of a string that stands for itself. */
static void skip_plain(struct raw_json_cursor *scanner)
{
    const char *at = scanner->at;
    while (at < scanner->end && (signed char)*at >= 0x20 && *at != '"' && *at != '\\')
        at++;
    scanner->at = at;
}

static bool take_string(struct raw_json_cursor *scanner)
{
    if (!take(scanner, '"'))
        return fail(scanner, "expected a string in double quotes");
    for (skip_plain(scanner); !take(scanner, '"'); skip_plain(scanner)) {
        unsigned char c = (unsigned char)peek(scanner);
        uint32_t ignored;
        if (c < 0x20)
            return fail(scanner, "a string is not closed, or holds a control character");
        if (take(scanner, '\\')) {
            if (!take_escape(scanner, &ignored))
                return false;
            continue;
        }
        size_t length = c < 0x80 ? 1 : view_utf8_length(remainder_of(scanner));
        if (!length)
            return fail(scanner, "a string is not UTF-8");
        scanner->at += length;
    }
    return true;
}

static bool take_value(struct raw_json_cursor *scanner, int depth, struct raw_json *value);

static bool take_key(struct raw_json_cursor *scanner, struct raw_json *key)
{
    skip_space(scanner);
    const char *start = scanner->at;
    if (!take_string(scanner))
        return false;
    *key = (struct raw_json){RAW_JSON_STRING, {start, (size_t)(scanner->at - start)}};
    skip_space(scanner);
    return take(scanner, ':') || fail(scanner, "expected ':'");
}

static bool take_container(struct raw_json_cursor *scanner, int depth, char close)
{
    struct raw_json ignored;
    if (depth >= MAX_DEPTH)
        return fail(scanner, "nested more than 64 deep");
    skip_space(scanner);
    if (take(scanner, close))
        return true;
    do {
        if ((close == '}' && !take_key(scanner, &ignored)) ||
            !take_value(scanner, depth + 1, &ignored))
            return false;
    } while (take(scanner, ','));
    return take(scanner, close) ||
           fail(scanner, close == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
}

/* Takes the space on both sides too. */
static bool take_value(struct raw_json_cursor *scanner, int depth, struct raw_json *value)
{
    skip_space(scanner);
    const char *start = scanner->at;
    char c = peek(scanner);
    bool valid = true;
    if (c == '"') {
        value->kind = RAW_JSON_STRING;
        valid = take_string(scanner);
    } else if (c == '-' || (c >= '0' && c <= '9')) {
        value->kind = RAW_JSON_NUMBER;
        valid = take_number(scanner);
    } else if (take(scanner, '{') || take(scanner, '[')) {
        value->kind = c == '{' ? RAW_JSON_OBJECT : RAW_JSON_ARRAY;
        valid = take_container(scanner, depth, c == '{' ? '}' : ']');
    } else if (take_word(scanner, "true") || take_word(scanner, "false")) {
        value->kind = RAW_JSON_BOOL;
    } else {
        value->kind = RAW_JSON_NULL;
        valid = take_word(scanner, "null") || fail(scanner, "expected a value");
    }
    value->text = (struct view){start, (size_t)(scanner->at - start)};
    if (valid)
        skip_space(scanner);
    return valid;
}

static struct raw_json_cursor scanner_of(struct view text)
{
    const char *start = text.size ? text.data : "";
    return (struct raw_json_cursor){.at = start, .end = start + text.size};
}

enum status raw_json_scan(struct view text, enum status on_failure, struct raw_json *value,
                          struct error *err)
{
    struct raw_json_cursor scanner = scanner_of(text);
    if (take_value(&scanner, 0, value) && scanner.at == scanner.end)
        return STATUS_OK;
    return error_set(err, on_failure, "invalid JSON at byte %zu: %s",
                     text.size - remainder_of(&scanner).size,
                     scanner.problem ? scanner.problem : "text follows the value");
}

/* `rest` starts at the opening bracket, at a comma or at the closing bracket. */
static bool next_entry(struct view *rest, struct raw_json *key, struct raw_json *value)
{
    struct raw_json_cursor scanner = scanner_of(*rest);
    if (!take(&scanner, key ? '{' : '[') && !take(&scanner, ','))
        return false;
    if ((key && !take_key(&scanner, key)) || !take_value(&scanner, 0, value))
        return false;
    *rest = remainder_of(&scanner);
    return true;
}

bool raw_json_next_item(struct view *rest, struct raw_json *item)
{
    return next_entry(rest, NULL, item);
}

bool raw_json_next_member(struct view *rest, struct raw_json *key, struct raw_json *value)
{
    return next_entry(rest, key, value);
}

static size_t encode_utf8(uint32_t code, char *out)
{
    static const unsigned char LEADS[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(LEADS[length] | code);
    return length;
}

/* Decodes the next byte or escape of a valid string into at most four bytes. */
static size_t unescape_next(struct raw_json_cursor *scanner, char *out)
{
    uint32_t code;
    if (take(scanner, '\\'))
        return take_escape(scanner, &code) ? encode_utf8(code, out) : 0;
    *out = *scanner->at++;
    return 1;
}

static struct view unquoted(struct raw_json span)
{
    return (struct view){span.text.data + 1, span.text.size - 2};
}

bool raw_json_is(struct raw_json span, const char *string)
{
    if (span.kind != RAW_JSON_STRING)
        return false;
    struct view wanted = view_of(string);
    for (struct raw_json_cursor scanner = scanner_of(unquoted(span)); scanner.at < scanner.end;) {
        char character[4];
        struct view next = {character, unescape_next(&scanner, character)};
        if (!view_starts_with(wanted, next))
            return false;
        wanted = view_after(wanted, next.size);
    }
    return !wanted.size;
}

bool raw_json_u64(struct raw_json span, uint64_t *value)
{
    return span.kind == RAW_JSON_NUMBER && view_to_u64(span.text, value);
}

bool raw_json_double(struct raw_json span, double *value)
{
    return span.kind == RAW_JSON_NUMBER && number_parse_double(span.text, value);
}

bool raw_json_bool(struct raw_json span, bool *value)
{
    *value = view_is(span.text, "true");
    return span.kind == RAW_JSON_BOOL;
}

bool raw_json_string(struct raw_json span, struct arena *arena, struct view *string)
{
    if (span.kind != RAW_JSON_STRING)
        return false;
    *string = unquoted(span);
    if (!memchr(string->data, '\\', string->size))
        return true;
    struct raw_json_cursor scanner = scanner_of(*string);
    char *out = arena_alloc(arena, string->size); /* no escape is shorter than its meaning */
    if (!out)
        return false;
    *string = (struct view){out, 0};
    while (scanner.at < scanner.end)
        string->size += unescape_next(&scanner, out + string->size);
    return true;
}
