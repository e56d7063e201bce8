/* Checks a list of kinds against the tables that name them, and keeps it in the catalog. */
#include "store/detect/scan_formats.h"

#include "store/files/compression.h"

#include <stdio.h>

static const char KEY[] = "formats"; /* in TABLE_COUNTERS; without it, all */

static bool lists(struct view list, struct view name)
{
    for (struct view item; view_split(&list, ',', &item);)
        if (view_equals(view_trim(item), name))
            return true;
    return false;
}

static void add_name(struct bytes *names, const char *name)
{
    if (!lists(bytes_view(names), view_of(name)))
        bytes_printf(names, "%s%s", names->size ? ", " : "", name);
}

static void list_known(struct bytes *names)
{
    for (enum frame_format_id id = 0; id < FORMAT_COUNT; id++)
        add_name(names, file_type_kind_name((struct file_type){KIND_TRAJECTORY, .frames = id}));
    add_name(names, KIND_ALLXYZ);
    for (enum importer_id id = IMPORT_NONE + 1; id < IMPORT_COUNT; id++)
        add_name(names, file_type_kind_name((struct file_type){KIND_TRAJECTORY, .importer = id}));
    for (enum model_format id = 0; id < MODEL_FORMAT_COUNT; id++)
        add_name(names, file_type_kind_name((struct file_type){KIND_MODEL, .model = id}));
    for (size_t i = 0; compression_at(i); i++)
        add_name(names, compression_at(i)->name);
}

enum status scan_formats_check(const char *list, struct error *err)
{
    struct bytes known = {0};
    if (!strcmp(list, "all"))
        return STATUS_OK;
    if (strlen(list) >= SCAN_FORMATS_BYTES)
        return error_set(err, STATUS_BAD_REQUEST, "--formats must have fewer than %d bytes",
                         SCAN_FORMATS_BYTES);
    list_known(&known);
    enum status status = bytes_status(&known, err);
    for (struct view rest = view_of(list), item;
         status == STATUS_OK && view_split(&rest, ',', &item);)
        if (!lists(bytes_view(&known), view_trim(item)))
            status = error_set(err, STATUS_BAD_REQUEST,
                               "--formats has \"%.*s\", but must be all, or a list of these: %.*s",
                               VIEW_ARGS(item), (int)known.size, known.data);
    bytes_close(&known);
    return status;
}

bool scan_formats_take(const char *list, struct file_type type, const char *path)
{
    if (!strcmp(list, "all"))
        return true;
    struct view names = view_of(list), name = view_of(path);
    const struct compression *compression = compression_take_suffix(&name);
    bool names_any = false;
    for (size_t i = 0; compression && compression_at(i); i++)
        names_any |= lists(names, view_of(compression_at(i)->name));
    const char *kind = file_type_is_allxyz(path) ? KIND_ALLXYZ : file_type_kind_name(type);
    return lists(names, view_of(kind)) && (!names_any || lists(names, view_of(compression->name)));
}

enum status scan_formats_read(struct txn *txn, char list[SCAN_FORMATS_BYTES], struct error *err)
{
    struct view value;
    enum status status = table_get(txn, TABLE_COUNTERS, view_of(KEY), &value, err);
    if (status == STATUS_DAMAGED)
        return error_context(err, "the store's list of formats must be given again with --formats");
    if (status == STATUS_NOT_FOUND)
        value = view_of("all");
    else
        TRY(status);
    snprintf(list, SCAN_FORMATS_BYTES, "%.*s", (int)value.size, value.data);
    return STATUS_OK;
}

enum status scan_formats_write(struct txn *txn, const char *list, struct error *err)
{
    return table_put(txn, TABLE_COUNTERS, view_of(KEY), view_of(list), err);
}

enum status scan_formats_remember(const struct store *store, const char *list, struct error *err)
{
    char held[SCAN_FORMATS_BYTES];
    struct txn txn;
    if (!list)
        return STATUS_OK;
    TRY(scan_formats_check(list, err));
    TRY(txn_read(store->catalog, &txn, err));
    bool is_held = scan_formats_read(&txn, held, err) == STATUS_OK && !strcmp(held, list);
    txn_close(&txn);
    if (is_held)
        return STATUS_OK;
    TRY(txn_write(store->catalog, &txn, err));
    return txn_finish(&txn, scan_formats_write(&txn, list, err), err);
}
