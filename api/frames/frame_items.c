/* Writes a page of frames from their columns. A page may hold 100,000, so no tree is built. */
#include "api/frames/frame_items.h"

#include "api/request/context.h"
#include "api/request/page.h"
#include "api/request/urls.h"
#include "server/reply.h"
#include "store/json/bulk_json.h"

#include <inttypes.h>
#include <math.h>

static const enum key_kind ALWAYS[] = {KEY_TRAJECTORY, KEY_FRAME,  KEY_HASH, KEY_NATOMS,
                                       KEY_FORMULA,    KEY_ENERGY, KEY_FMAX};

static void write_value(struct json_writer *json, const struct key *key,
                        const struct column_group *group, size_t at)
{
    struct key_values values;
    char buffer[FORMULA_SIZE];
    key_load(key, group, &values);
    json_write_key(json, key->spelling);
    if (key_type(key) == KEY_IS_FLAG) {
        json_write_bool(json, NULL, values.others >> at & 1);
    } else if (values.texts >> at & 1) {
        json_write_view(json, NULL, key_text(key, group, &values, at, buffer));
    } else if (values.bools >> at & 1) {
        json_write_bool(json, NULL, values.number[at] > 0);
    } else if (values.numbers >> at & 1) {
        double number = values.number[at];
        if (key_type(key) != KEY_IS_REAL && fabs(number) <= 0x1p53 && number == trunc(number))
            json_write_i64(json, NULL, (int64_t)number);
        else
            json_write_double(json, NULL, number);
    } else {
        json_write_null(json, NULL);
    }
}

static bool is_always_there(const struct key *key)
{
    for (size_t i = 0; i < COUNT_OF(ALWAYS); i++)
        if (key->kind == ALWAYS[i])
            return true;
    return view_is(key->spelling, "url");
}

static enum status write_item(struct json_writer *json, struct frame_reader *reader,
                              struct frame_place place, const struct field_choice *fields,
                              struct arena *scratch, struct error *err)
{
    const struct column_group *group;
    TRY(frame_reader_columns(reader, place, &group, err));
    size_t at = place.frame - group->first_frame;
    const char *url = url_of_trajectory(scratch, group->trajectory);
    if (!url || !(url = arena_printf(scratch, "%s/frames/%" PRIu64, url, place.frame)))
        return error_no_memory(err);
    json_write_object(json, NULL);
    for (size_t i = 0; i < COUNT_OF(ALWAYS); i++)
        write_value(json, &(struct key){ALWAYS[i], view_of(key_kind_name(ALWAYS[i]))}, group, at);
    json_write_string(json, "url", url);
    for (size_t i = 0; i < fields->count; i++)
        if (!is_always_there(&fields->names[i]))
            write_value(json, &fields->names[i], group, at);
    json_write_object_end(json);
    arena_reset(scratch);
    return STATUS_OK;
}

enum status reply_frame_items(struct request *req, const struct frame_form *form,
                              struct frame_feed *feed, uint64_t total, struct view next,
                              struct error *err)
{
    struct page page;
    struct arena scratch = {0};
    TRY(bytes_status(&feed->places, err));
    for (size_t i = 0; i < form->fields.count; i++)
        if (!is_always_there(&form->fields.names[i]) &&
            glossary_check(api_of(req)->pager.glossary, feed->reader->catalog,
                           &form->fields.names[i], KINDS_SCALAR, err))
            return error_context(err, "fields of a JSON list (arrays need format=safetensors)");
    enum status status = page_begin(req, &page, err);
    struct json_writer json = {.out = reply_body(req)};
    for (size_t i = 0; status == STATUS_OK && i < frame_feed_count(feed); i++)
        status = write_item(&json, feed->reader, frame_feed_places(feed)[i], &form->fields,
                            &scratch, err);
    arena_close(&scratch);
    return status == STATUS_OK ? page_send(&page, total, next, err) : status;
}
