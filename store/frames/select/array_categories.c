/* Numbers the texts that a key has in a batch. It reads only the frames' columns. */
#include "store/frames/select/array_categories.h"

#include "store/frames/text/dictionary.h"

struct category_list {
    const struct frame_key *key;
    struct dictionary words;
    int32_t count;
    struct bulk_json json;
};

static int32_t category_of(struct category_list *list, const struct column_group *group, size_t at)
{
    struct frame_key_values values;
    char buffer[FORMULA_SIZE];
    frame_key_load(list->key, group, &values);
    if (!(values.texts >> at & 1))
        return -1;
    struct view text = frame_key_text(list->key, group, &values, at, buffer);
    int32_t number = (int32_t)dictionary_add(&list->words, text);
    if (number == list->count) {
        bulk_json_view(&list->json, NULL, text);
        list->count++;
    }
    return number;
}

static enum status check_size(size_t bytes, const struct frame_key *key, struct error *err)
{
    if (bytes <= CATEGORIES_MOST_BYTES)
        return STATUS_OK;
    return error_set(err, STATUS_TOO_LARGE,
                     "fields: with \"%.*s\", the texts of this batch take more than %d bytes; ask "
                     "for fewer frames",
                     VIEW_ARGS(key->spelling), CATEGORIES_MOST_BYTES);
}

static enum status fill_list(struct category_list *list, struct frame_reader *reader,
                             const struct frame_place *places, size_t count, int32_t *categories,
                             struct error *err)
{
    bulk_json_array(&list->json, NULL);
    for (size_t i = 0; i < count; i++) {
        const struct column_group *group;
        TRY(frame_reader_columns(reader, places[i], &group, err));
        categories[i] = category_of(list, group, places[i].frame - group->first_frame);
        TRY(check_size(list->json.out->size, list->key, err));
    }
    bulk_json_array_end(&list->json);
    TRY(dictionary_status(&list->words, err));
    return bytes_status(list->json.out, err);
}

enum status array_categories_plan(struct array_field *field, struct frame_reader *reader,
                                  const struct frame_place *places, size_t count,
                                  struct arena *arena, struct bulk_json *metadata,
                                  struct error *err)
{
    struct bytes text = {0};
    struct category_list list = {&field->key, .json.out = &text};
    int32_t *categories = arena_array(arena, count + 1, sizeof *categories);
    if (!categories)
        return error_no_memory(err);
    field->categories = categories;
    enum status status = fill_list(&list, reader, places, count, categories, err);
    if (status == STATUS_OK) {
        bulk_json_key(metadata, field->name);
        bulk_json_view(metadata, NULL, bytes_view(&text));
        status = check_size(metadata->out->size, &field->key, err);
    }
    dictionary_close(&list.words);
    bytes_close(&text);
    return status;
}
