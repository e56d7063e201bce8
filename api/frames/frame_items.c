/* Writes a page of frames from their columns. A page may hold 100,000, so no tree is built. */
#include "api/frames/frame_items.h"

#include "api/request/context.h"
#include "api/request/page.h"
#include "server/reply.h"
#include "store/json/bulk_json.h"

#include <math.h>

static const enum frame_key_kind ALWAYS[] = {KEY_TRAJECTORY, KEY_FRAME,  KEY_HASH, KEY_NATOMS,
                                             KEY_FORMULA,    KEY_ENERGY, KEY_FMAX};

static void write_value(struct bulk_json *json, const struct frame_key *key,
                        const struct column_group *group, size_t at)
{
    struct frame_key_values values;
    char buffer[FORMULA_SIZE];
    frame_key_load(key, group, &values);
    bulk_json_key(json, key->spelling);
    if (frame_key_type(key) == KEY_IS_FLAG) {
        bulk_json_bool(json, NULL, values.others >> at & 1);
    } else if (values.texts >> at & 1) {
        bulk_json_view(json, NULL, frame_key_text(key, group, &values, at, buffer));
    } else if (values.bools >> at & 1) {
        bulk_json_bool(json, NULL, values.number[at] > 0);
    } else if (values.numbers >> at & 1) {
        double number = values.number[at];
        if (frame_key_type(key) != KEY_IS_REAL && fabs(number) <= 0x1p53 && number == trunc(number))
            bulk_json_i64(json, NULL, (int64_t)number);
        else
            bulk_json_double(json, NULL, number);
    } else {
        bulk_json_null(json, NULL);
    }
}

static bool is_always_there(const struct frame_key *key)
{
    for (size_t i = 0; i < COUNT_OF(ALWAYS); i++)
        if (key->kind == ALWAYS[i])
            return true;
    return view_is(key->spelling, "url");
}

static enum status write_item(struct bulk_json *json, struct frame_reader *reader,
                              struct frame_place place, const struct frame_form *form,
                              struct arena *scratch, struct error *err)
{
    const struct array_field_choice *fields = &form->fields;
    const struct column_group *group;
    TRY(frame_reader_columns(reader, place, &group, err));
    size_t at = place.frame - group->first_frame;
    const char *url = frame_form_url(form, group->trajectory, place, scratch);
    if (!url)
        return error_no_memory(err);
    bulk_json_object(json, NULL);
    for (size_t i = 0; i < COUNT_OF(ALWAYS); i++)
        write_value(json, &(struct frame_key){ALWAYS[i], view_of(frame_key_kind_name(ALWAYS[i]))},
                    group, at);
    bulk_json_string(json, "url", url);
    for (size_t i = 0; i < fields->count; i++)
        if (!is_always_there(&fields->names[i]))
            write_value(json, &fields->names[i], group, at);
    bulk_json_object_end(json);
    arena_reset(scratch);
    return STATUS_OK;
}

enum status reply_frame_items(struct request *req, const struct frame_form *form,
                              struct frame_feed *feed, uint64_t total, struct view next,
                              struct error *err)
{
    struct page page;
    struct arena scratch = {0};
    struct key_catalog keys = key_catalog_within(api_of(req)->pager.key_catalog, form->dataset);
    TRY(bytes_status(&feed->places, err));
    for (size_t i = 0; i < form->fields.count; i++)
        if (!is_always_there(&form->fields.names[i]) &&
            key_catalog_check(&keys, feed->reader->catalog, &form->fields.names[i], KINDS_SCALAR,
                              err))
            return error_context(err, "fields of a JSON list (arrays need format=safetensors)");
    enum status status = page_begin(req, &page, err);
    struct bulk_json json = {.out = reply_body(req)};
    for (size_t i = 0; status == STATUS_OK && i < frame_feed_count(feed); i++)
        status = write_item(&json, feed->reader, frame_feed_places(feed)[i], form, &scratch, err);
    arena_close(&scratch);
    return status == STATUS_OK ? page_send(&page, total, next, err) : status;
}
