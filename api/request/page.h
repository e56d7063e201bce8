/* Paged lists: {"items": [...], "total": N, "next": URL or null}. */
#pragma once

#include "base/document.h"
#include "server/request.h"
#include "store/core/db.h"

struct page {
    struct request *req;
    uint64_t limit;
    struct view cursor; /* decoded; data is NULL on the first page */
};

enum { PAGE_MAX_LIMIT = 100000 };

/* Both read `limit` and `cursor`. The second also starts the reply, up to the bracket that opens
 * its items. */
enum status page_read(struct request *req, struct page *page, struct error *err);
enum status page_begin(struct request *req, struct page *page, struct error *err);

/* Reads `cursor` alone. Without one, its data stays as it is. */
enum status page_read_cursor(struct request *req, struct view *cursor, struct error *err);

/* Writes the next item, and takes over the reference. A NULL item fails the reply. */
void page_add(struct page *page, json_t *item);

/* Ends the reply and sends it. `next` is any bytes, which come back as the next page's `cursor`;
 * data of NULL means that this is the last page. */
enum status page_send(struct page *page, uint64_t total, struct view next, struct error *err);

/* The same, with the members of the object `more`, whose reference it takes over. */
enum status page_send_with(struct page *page, uint64_t total, struct view next, json_t *more,
                           struct error *err);

/* For a page that is not JSON: sends the same two as Total-Count and Link. */
enum status page_add_headers(struct request *req, uint64_t total, struct view next,
                             struct error *err);

/* Writes one item from an entry of a table. */
typedef enum status page_item_fn(struct page *page, struct view key, struct view value,
                                 struct error *err);

/* Answers with a page of a table whose keys are names, keeping those that `match=` asks for. */
enum status page_of_names(struct request *req, struct txn *txn, unsigned table, page_item_fn *item,
                          struct error *err);
