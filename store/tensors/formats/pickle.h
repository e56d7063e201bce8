/* Reads a Python pickle as data. A name that Python would import stays a name, and a call that it
 * would make stays a record of that call, so nothing is ever run. */
#pragma once

#include "base/arena.h"

enum { PICKLE_MAX_BYTES = 100000000, PICKLE_MAX_MEMORY = 512 << 20 };

enum pickle_kind {
    PICKLE_OTHER, /* a float, bytes, a set or a huge integer, whose content is not kept */
    PICKLE_NONE,
    PICKLE_BOOL,
    PICKLE_INTEGER,
    PICKLE_STRING,
    PICKLE_GLOBAL,
    PICKLE_TUPLE,
    PICKLE_LIST,
    PICKLE_DICT,
    PICKLE_OBJECT,     /* what a call would return */
    PICKLE_PERSISTENT, /* a reference to something outside the pickle; its id is `arguments` */
};

struct pickle_list {
    struct pickle_value **at;
    uint32_t count, capacity;
};

/* Values may be shared, and may contain themselves. Texts view the pickle, and may not be UTF-8. */
struct pickle_value {
    enum pickle_kind kind;
    bool has_pairs; /* `items` are keys and values in turn */
    uint8_t mark;   /* 0, and free for the caller to use */
    union {
        int64_t integer; /* or a bool */
        struct view string;
        struct {
            struct view module, name;
        };
        struct {
            struct pickle_value *callable, *arguments, *state; /* `state` may be NULL */
            struct pickle_value *earlier; /* the object or reference that was made before it */
        };
    };
    struct pickle_list items; /* of a tuple, list or dict, or those put into an object */
};

struct pickle {
    struct pickle_value *root;
    struct pickle_value *latest; /* starts the list of all objects and references */
    size_t size;                 /* the bytes that it took */
    bool is_cut_short;           /* why it failed: more bytes might complete it */
};

/* Reads the pickle that starts `text`, of protocol 2 to 5, in time linear in its size. It fails
 * with STATUS_BAD_FILE, also if the values would take more than PICKLE_MAX_MEMORY of `arena`. */
enum status pickle_parse(struct view text, struct arena *arena, struct pickle *pickle,
                         struct error *err);

/* These take NULL for a value, and then give NULL or false. */
struct pickle_value *pickle_item(const struct pickle_value *sequence, size_t index);
bool pickle_is_string(const struct pickle_value *value, const char *text);
bool pickle_is_global(const struct pickle_value *value, const char *module, const char *name);

/* False unless it is an integer of 0 or more. */
bool pickle_to_u64(const struct pickle_value *value, uint64_t *number);
