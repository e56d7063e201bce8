/* Checks a type map, and looks a label up in its text. */
#include "store/frames/type_map.h"

#include "store/frames/elements.h"

/* The atomic number of an entry "LABEL:ELEMENT"; -1 if it is not one. */
static int parse_entry(struct view entry, struct view *label)
{
    view_split(&entry, ':', label);
    *label = view_trim(*label);
    return label->size && entry.size ? element_find(view_trim(entry)) : -1;
}

static int find_in(struct view map, struct view wanted)
{
    for (struct view entry, label; map.size && view_split(&map, ',', &entry);) {
        int number = parse_entry(entry, &label);
        if (view_equals(label, wanted))
            return number;
    }
    return -1;
}

enum status type_map_check(const char *map, struct error *err)
{
    for (struct view rest = view_of(map), entry, label; *map && view_split(&rest, ',', &entry);) {
        if (parse_entry(entry, &label) < 0)
            return error_set(err, STATUS_BAD_REQUEST,
                             "\"%.*s\" is not a type or label, a colon and an element's symbol; "
                             "write a list such as 1:O,2:H",
                             VIEW_ARGS(entry));
        if (find_in(rest, label) >= 0)
            return error_set(err, STATUS_BAD_REQUEST, "\"%.*s\" is given twice", VIEW_ARGS(label));
    }
    return STATUS_OK;
}

int type_map_find(const char *map, struct view label)
{
    return find_in(view_of(map), label);
}
