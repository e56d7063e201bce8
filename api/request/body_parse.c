/* Has jansson parse a body within the request's budget. jansson allocates from the request's arena,
 * and asks for the text a kilobyte at a time; as it does, the arena is counted against the pool. */
#include "api/request/body_parse.h"

#include "store/json/raw_json.h"

#include <stdlib.h>

enum {
    MAX_DEPTH = 64,
    /* The densest body that a route takes is a list of one-digit rows, whose tree is up to 32 times
     * its text. That of [{},{},...] is 75 times. */
    MAX_TREE_PER_TEXT = 40,
    FREE_TREE_BYTES = 1 << 20,
    /* A check also yields the core, which on a busy machine costs more than a small parse. */
    UNCHECKED_TREE_BYTES = 128 * 1024,
};

/* Set while this thread parses, since jansson's allocator takes no argument. At any other time
 * jansson uses the heap. */
static _Thread_local struct arena *tree_arena;

static void *allocate(size_t size)
{
    return tree_arena ? arena_alloc(tree_arena, size) : malloc(size);
}

static void release(void *memory)
{
    if (!tree_arena)
        free(memory);
}

/* Before main(), because no other thread may be using jansson. */
__attribute__((constructor)) static void install_allocator(void)
{
    json_set_alloc_funcs(allocate, release);
}

struct body_feed {
    struct request *req;
    size_t given;       /* bytes of the text */
    size_t arena_start; /* the arena's size before the parse */
    enum status status;
    struct error *err;
};

static enum status check_budget(const struct body_feed *feed, struct error *err)
{
    size_t tree_bytes = request_arena(feed->req)->bytes - feed->arena_start;
    if (tree_bytes <= UNCHECKED_TREE_BYTES)
        return STATUS_OK;
    if (tree_bytes > FREE_TREE_BYTES + MAX_TREE_PER_TEXT * feed->given)
        return error_set(err, STATUS_BAD_REQUEST,
                         "its first %zu bytes hold so many empty or tiny values that reading them "
                         "takes over %d times their size",
                         feed->given, MAX_TREE_PER_TEXT);
    return request_may_continue(feed->req, err);
}

static size_t give_text(void *buffer, size_t room, void *state)
{
    struct body_feed *feed = state;
    feed->status = check_budget(feed, feed->err);
    if (feed->status != STATUS_OK)
        return (size_t)-1;
    struct view rest = view_after(request_body(feed->req), feed->given);
    size_t size = rest.size < room ? rest.size : room;
    memcpy(buffer, rest.data, size);
    feed->given += size;
    return size;
}

/* If it is the text that is at fault, this succeeds with a NULL tree and fills `fault`. */
static enum status load(struct request *req, size_t flags, json_t **tree, json_error_t *fault,
                        struct error *err)
{
    struct body_feed feed = {.req = req, .arena_start = request_arena(req)->bytes, .err = err};
    flags |= JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
    *tree = json_load_callback(give_text, &feed, flags, fault);
    TRY(feed.status);
    /* jansson leaves most failures to allocate without a message. */
    if (!*tree && (!fault->text[0] || json_error_code(fault) == json_error_out_of_memory))
        return error_no_memory(err);
    return STATUS_OK;
}

/* The string, with its quotes, that `text` ends in. */
static struct view last_string(struct view text)
{
    size_t start = text.size - 1;
    do
        start--;
    while (start && (text.data[start] != '"' || text.data[start - 1] == '\\'));
    return view_after(text, start);
}

static enum status explain(const json_error_t *fault, struct view text, struct error *err)
{
    switch (json_error_code(fault)) {
    case json_error_duplicate_key:
        text.size = (size_t)fault->position;
        struct view key = last_string(text);
        return error_set(err, STATUS_BAD_REQUEST, "at byte %zu, the key %.*s is given twice",
                         text.size - key.size, VIEW_ARGS(key));
    case json_error_stack_overflow:
        return error_set(err, STATUS_BAD_REQUEST, "it is nested more than %d deep", MAX_DEPTH);
    default:
        return error_set(err, STATUS_BAD_REQUEST, "invalid JSON at byte %d: %s", fault->position,
                         fault->text);
    }
}

static bool nests_within(json_t *value, int levels)
{
    if (!levels)
        return !json_is_array(value) && !json_is_object(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!nests_within(json_array_get(value, i), levels - 1))
            return false;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!nests_within(json_object_iter_value(at), levels - 1))
            return false;
    return true;
}

/* `*value` was read from `span` with every number as a real. Makes each number exact again. */
static enum status restore_numbers(struct request *req, json_t **value, struct raw_json span,
                                   struct error *err)
{
    struct raw_json key, inner;
    struct view rest = span.text;
    int64_t integer;
    if (span.kind == RAW_JSON_NUMBER) {
        *value =
            view_to_i64(span.text, &integer) ? json_integer(integer) : document_verbatim(span.text);
        return *value ? request_may_continue(req, err) : error_no_memory(err);
    }
    if (span.kind == RAW_JSON_ARRAY) {
        for (size_t i = 0; raw_json_next_item(&rest, &inner); i++) {
            json_t *item = json_incref(json_array_get(*value, i));
            TRY(restore_numbers(req, &item, inner, err));
            json_array_set_new(*value, i, item);
        }
    } else if (span.kind == RAW_JSON_OBJECT) {
        for (void *at = json_object_iter(*value); raw_json_next_member(&rest, &key, &inner);
             at = json_object_iter_next(*value, at)) {
            json_t *member = json_incref(json_object_iter_value(at));
            TRY(restore_numbers(req, &member, inner, err));
            json_object_iter_set_new(*value, at, member);
        }
    }
    return STATUS_OK;
}

static enum status parse(struct request *req, json_t **tree, struct error *err)
{
    struct view text = request_body(req);
    json_error_t fault;
    TRY(load(req, 0, tree, &fault, err));
    /* jansson refuses an integer past 2^63, unless it may round all integers to reals. */
    bool has_large_integer = !*tree && json_error_code(&fault) == json_error_numeric_overflow;
    if (has_large_integer)
        TRY(load(req, JSON_DECODE_INT_AS_REAL, tree, &fault, err));
    if (!*tree)
        return explain(&fault, text, err);
    if (!nests_within(*tree, MAX_DEPTH))
        return error_set(err, STATUS_BAD_REQUEST, "it is nested more than %d deep", MAX_DEPTH);
    if (!has_large_integer)
        return STATUS_OK;
    struct raw_json whole;
    TRY(raw_json_scan(text, STATUS_BAD_REQUEST, &whole, err));
    return restore_numbers(req, tree, whole, err);
}

enum status body_parse(struct request *req, json_t **tree, struct error *err)
{
    tree_arena = request_arena(req);
    enum status status = parse(req, tree, err);
    tree_arena = NULL;
    return status;
}
