/* From the text of a request's body to jansson's tree. Handlers use body.h. */
#pragma once

#include "base/document.h"
#include "server/request.h"

/* The tree lies in the request's arena. An integer past 2^63 is a verbatim value in it.
 * STATUS_BAD_REQUEST names the cause and the byte; a tree out of all proportion to its text is one
 * cause. STATUS_BUSY if the pool has no room for the tree. */
enum status body_parse(struct request *req, json_t **tree, struct error *err);
