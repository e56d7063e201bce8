/* Takes whatever could pass for a label out of a frame's keys and columns, and adds its origin. The
 * usual writer then gives it the labels that slabd resolved. */
#include "store/frames/formats/xyz/xyz_normalize.h"

#include "store/frames/formats/xyz/xyz.h"
#include "store/frames/formats/xyz/xyz_labels.h"
#include "store/json/bulk_json.h"

#include <ctype.h>

#define SOURCE_TRAJECTORY "source_trajectory"
#define SOURCE_FRAME "source_frame"

enum status xyz_check_label_prefix(const char *prefix, struct error *err)
{
    size_t size = 0;
    while (isalpha((unsigned char)prefix[size]) || prefix[size] == '_' ||
           (size && isdigit((unsigned char)prefix[size])))
        size++;
    if (!prefix[size] && size <= LABEL_PREFIX_MOST)
        return STATUS_OK;
    return error_set(err, STATUS_BAD_REQUEST,
                     "label_prefix is at most %d letters, digits and underscores, and starts with "
                     "no digit; give one such as REF_, not \"%.100s\"",
                     LABEL_PREFIX_MOST, prefix);
}

/* ASE gives `free_energy` to whoever asks for the energy that fits the forces. */
static bool passes_for_label(struct view name, const struct key_rules *rules)
{
    size_t skip = strlen(rules->label_prefix);
    if (xyz_labels_is_standard(name) || view_is_any_case(name, "free_energy"))
        return true;
    return name.size > skip &&
           view_is_any_case((struct view){name.data, skip}, rules->label_prefix) &&
           xyz_labels_is_standard(view_after(name, skip));
}

static bool is_chosen(struct view name, const char *key)
{
    return *key && view_is(name, key);
}

static bool keeps_key(struct view name, const struct key_rules *rules)
{
    return !passes_for_label(name, rules) && !is_chosen(name, rules->options->energy_key) &&
           !is_chosen(name, rules->options->stress_key) && !view_is(name, SOURCE_TRAJECTORY) &&
           !view_is(name, SOURCE_FRAME);
}

static enum status write_metadata(const struct frame *frame, const struct key_rules *rules,
                                  struct view trajectory, uint64_t index, struct arena *scratch,
                                  struct bulk_json *json, struct error *err)
{
    struct raw_json key, value;
    struct view name;
    bulk_json_object(json, NULL);
    for (struct view rest = frame->metadata.text; raw_json_next_member(&rest, &key, &value);) {
        if (!raw_json_string(key, scratch, &name))
            return error_no_memory(err);
        if (keeps_key(name, rules)) {
            bulk_json_key(json, name);
            bulk_json_raw(json, NULL, value.text);
        }
    }
    bulk_json_view(json, SOURCE_TRAJECTORY, trajectory);
    bulk_json_u64(json, SOURCE_FRAME, index);
    bulk_json_object_end(json);
    return bytes_status(json->out, err);
}

enum status xyz_write_normalized(const struct frame *frame, const struct key_rules *rules,
                                 struct view trajectory, uint64_t index, struct arena *scratch,
                                 struct bytes *out, struct error *err)
{
    struct frame plain = *frame;
    struct atom_array *arrays = arena_array(scratch, frame->array_count + 1, sizeof *arrays);
    if (!arrays)
        return error_no_memory(err);
    plain.arrays = arrays;
    plain.array_count = 0;
    for (const struct atom_array *array = frame->arrays; array < frame->arrays + frame->array_count;
         array++)
        if (!passes_for_label(array->name, rules) &&
            !is_chosen(array->name, rules->options->forces_key))
            arrays[plain.array_count++] = *array;

    struct bytes metadata = {0};
    enum status status = write_metadata(frame, rules, trajectory, index, scratch,
                                        &(struct bulk_json){.out = &metadata}, err);
    plain.metadata = (struct raw_json){RAW_JSON_OBJECT, bytes_view(&metadata)};
    if (status == STATUS_OK)
        status = xyz_write(&plain, rules, scratch, out, err);
    bytes_close(&metadata);
    return status;
}
