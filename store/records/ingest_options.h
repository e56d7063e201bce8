/* The options of an ingest: one table behind JSON keys, query parameters and flags. */
#pragma once

#include "base/hash.h"
#include "store/frames/read_options.h"

enum if_exists { IF_EXISTS_FAIL, IF_EXISTS_REPLACE, IF_EXISTS_APPEND };

/* Plain data. A zeroed one is the default. */
struct ingest_options {
    uint32_t given; /* a bit for each row of INGEST_OPTIONS that was set */
    enum if_exists if_exists;
    char version[HASH_HEX_SIZE]; /* that a trajectory must have to be appended to, or "" */
    bool prune;
    bool atomic;
    bool allow_partial_tail;
    struct read_options read;
};

enum option_kind { OPTION_SWITCH, OPTION_CHOICE, OPTION_TEXT };

struct ingest_option {
    const char *name;
    enum option_kind kind;
    size_t offset;
    bool remembered;        /* for each file, since it affects reading */
    const char *choices[3]; /* in the order of the enum or bool that it sets */
    const char *help;
    size_t text_bytes; /* of a text's field, if not READ_OPTION_BYTES */
    enum status (*check)(const char *text, struct error *err); /* may be NULL; not shown "" */
    const char *flag; /* of slabd-ingest, if that is not the name */
};

enum { INGEST_OPTION_COUNT = 14 };
extern const struct ingest_option INGEST_OPTIONS[INGEST_OPTION_COUNT];

/* NULL if there is none. */
const struct ingest_option *ingest_option_find(const char *name);

/* A switch takes "true" or "false". */
enum status ingest_option_set(struct ingest_options *options, const struct ingest_option *option,
                              const char *value, struct error *err);

/* The value as a user would give it. */
const char *ingest_option_text(const struct ingest_options *options,
                               const struct ingest_option *option);

/* After the last is set: STATUS_BAD_REQUEST unless they suit each other, and an upload or paths. */
enum status ingest_options_check(const struct ingest_options *options, bool is_upload,
                                 struct error *err);

/* Overwrites the remembered options of a file with those of them that were `given`. Returns
 * whether that changed any. */
bool ingest_options_update(struct ingest_options *remembered, const struct ingest_options *given);

/* Whether allow_partial_tail was given as false. */
bool ingest_options_refuse_tail(const struct ingest_options *options);

void ingest_options_encode(const struct ingest_options *options, struct bytes *out);
void ingest_options_decode(struct reader *in, struct ingest_options *options);
