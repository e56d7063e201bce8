/* What paged lists share: the limit, the cursor, the total and the link to the next page. */
#include "api/request/page.h"

#include "api/request/query.h"
#include "base/hash.h"
#include "server/escape.h"
#include "server/reply.h"

#include <inttypes.h>
#include <stdio.h>

enum { DEFAULT_LIMIT = 1000 };
enum { MAX_LINK_BYTES = 28 * 1024 }; /* clients bound the size of a reply's headers too */

/* A cursor is the hex of its bytes and of a check, so one that was cut or made up is refused. */
typedef uint32_t cursor_check_t;

static void put_hex(struct bytes *out, struct view data)
{
    for (size_t i = 0; i < data.size; i++)
        bytes_printf(out, "%02x", (unsigned char)data.data[i]);
}

static void put_cursor(struct bytes *out, struct view cursor)
{
    cursor_check_t check = (cursor_check_t)hash_64(cursor, 0);
    put_hex(out, cursor);
    put_hex(out, (struct view){(const char *)&check, sizeof check});
}

static bool decode_cursor(struct view hex, char *out, struct view *cursor)
{
    if (hex.size % 2 || hex.size / 2 < sizeof(cursor_check_t))
        return false;
    for (size_t i = 0; i < hex.size / 2; i++) {
        int high = hex_digit_value(hex.data[2 * i]), low = hex_digit_value(hex.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        out[i] = (char)(high << 4 | low);
    }
    *cursor = (struct view){out, hex.size / 2 - sizeof(cursor_check_t)};
    cursor_check_t check = (cursor_check_t)hash_64(*cursor, 0);
    return !memcmp(out + cursor->size, &check, sizeof check);
}

enum status page_read_cursor(struct request *req, struct view *cursor, struct error *err)
{
    const char *hex = request_parameter(req, "cursor");
    if (!hex)
        return STATUS_OK;
    char *decoded = arena_alloc(request_arena(req), strlen(hex) / 2);
    if (!decoded)
        return error_no_memory(err);
    if (!decode_cursor(view_of(hex), decoded, cursor))
        return error_set(err, STATUS_BAD_REQUEST,
                         "the cursor is not one that this server gave; follow a page's \"next\"");
    return STATUS_OK;
}

enum status page_read(struct request *req, struct page *page, struct error *err)
{
    *page = (struct page){.req = req, .limit = DEFAULT_LIMIT};
    TRY(query_u64(req, "limit", PAGE_MAX_LIMIT, &page->limit, err));
    return page_read_cursor(req, &page->cursor, err);
}

enum status page_begin(struct request *req, struct page *page, struct error *err)
{
    TRY(page_read(req, page, err));
    document_begin_list(reply_body(req), json_object(), "items");
    return STATUS_OK;
}

void page_add(struct page *page, json_t *item)
{
    document_put_item(reply_body(page->req), item);
}

/* The request's own URL, with another cursor, which has passed any offset already. */
static void put_next_url(struct bytes *url, const struct request *req, struct view cursor)
{
    size_t count;
    const struct parameter *parameters = request_parameters(req, &count);
    bytes_printf(url, "%s?", request_path(req));
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(parameters[i].name, "cursor") || !strcmp(parameters[i].name, "offset"))
            continue;
        bytes_printf(url, "%s=", parameters[i].name);
        escape_encode(view_of(parameters[i].value), url);
        bytes_put_char(url, '&');
    }
    bytes_put_text(url, "cursor=");
    put_cursor(url, cursor);
}

enum status page_send(struct page *page, uint64_t total, struct view next, struct error *err)
{
    return page_send_with(page, total, next, json_object(), err);
}

enum status page_send_with(struct page *page, uint64_t total, struct view next, json_t *more,
                           struct error *err)
{
    struct bytes url = {0};
    /* A page of no items only counts: following its "next" would never end. */
    if (next.data && page->limit)
        put_next_url(&url, page->req, next);
    more = document_set(more, "total", document_u64(total));
    more = document_set(more, "next", url.size ? document_string(bytes_view(&url)) : json_null());
    document_end_list(reply_body(page->req), more);
    enum status status = bytes_status(&url, err);
    bytes_close(&url);
    TRY(status);
    return reply_send(page->req, 200, "application/json", err);
}

enum status page_add_headers(struct request *req, uint64_t total, struct view next,
                             struct error *err)
{
    struct bytes link = {0};
    char count[24];
    snprintf(count, sizeof count, "%" PRIu64, total);
    reply_header(req, "Total-Count", count);
    if (!next.data)
        return STATUS_OK;
    bytes_put_char(&link, '<');
    put_next_url(&link, req, next);
    bytes_put_text(&link, ">; rel=\"next\"");
    bytes_put_char(&link, '\0');
    enum status status = bytes_status(&link, err);
    if (status == STATUS_OK && link.size > MAX_LINK_BYTES)
        status = error_set(err, STATUS_TOO_LARGE,
                           "the Link to the next page would pass %d bytes; shorten the query, "
                           "or raise limit until one page holds all",
                           MAX_LINK_BYTES);
    if (status == STATUS_OK)
        reply_header(req, "Link", link.data);
    bytes_close(&link);
    return status;
}

static enum status count_matches(struct request *req, struct txn *txn, unsigned table,
                                 uint64_t *total, struct error *err)
{
    TRY(table_count(txn, table, total, err));
    if (!request_parameter(req, "match"))
        return STATUS_OK;
    TRY(query_check_globs(req, *total, err));
    struct db_cursor cursor = {.txn = txn, .table = table, .unchecked = true};
    for (*total = 0; db_cursor_next(&cursor);)
        *total += query_matches(req, cursor.key);
    return db_cursor_finish(&cursor, STATUS_OK, err);
}

/* One damaged record must not hide the others. */
static void add_damaged(struct page *page, struct view key)
{
    page_add(page, json_pack("{s:o, s:s}", "name", document_string(key), "error",
                             "its record is damaged; ingest it again or delete it"));
}

enum status page_of_names(struct request *req, struct txn *txn, unsigned table, page_item_fn *item,
                          struct error *err)
{
    struct page page;
    struct view next = {0};
    uint64_t total, written = 0;
    TRY(page_begin(req, &page, err));
    if (page.cursor.size > DB_MAX_KEY)
        return error_set(err, STATUS_BAD_REQUEST, "the cursor belongs to another list");
    TRY(count_matches(req, txn, table, &total, err));
    struct db_cursor cursor = {.txn = txn, .table = table, .from = page.cursor, .unchecked = true};
    enum status status = STATUS_OK;
    while (status == STATUS_OK && !next.data && db_cursor_next(&cursor)) {
        if (!query_matches(req, cursor.key))
            continue;
        if (written++ == page.limit)
            next = cursor.key;
        else if (db_cursor_check(&cursor))
            status = item(&page, cursor.key, cursor.value, err);
        else
            add_damaged(&page, cursor.key);
    }
    TRY(db_cursor_finish(&cursor, status, err));
    return page_send(&page, total, next, err);
}
