#include "api/yaml_json.h"

#include "base/json_write.h"
#include "base/number.h"

#include <yaml.h>

static struct view text_of(const yaml_node_t *scalar)
{
    return (struct view){(const char *)scalar->data.scalar.value, scalar->data.scalar.length};
}

/* libyaml leaves the types of plain scalars to its caller. */
static void write_scalar(struct json_writer *json, const yaml_node_t *scalar)
{
    struct view text = text_of(scalar);
    bool is_plain = scalar->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    int64_t whole;
    double real;
    if (is_plain && (view_is(text, "true") || view_is(text, "false") || view_is(text, "null")))
        json_write_raw(json, NULL, text);
    else if (is_plain && view_to_i64(text, &whole))
        json_write_i64(json, NULL, whole);
    else if (is_plain && number_parse_double(text, &real))
        json_write_double(json, NULL, real);
    else
        json_write_view(json, NULL, text);
}

static void write_node(struct json_writer *json, yaml_document_t *document, const yaml_node_t *node)
{
    if (node->type == YAML_SEQUENCE_NODE) {
        json_write_array(json, NULL);
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            write_node(json, document, yaml_document_get_node(document, *item));
        json_write_array_end(json);
    } else if (node->type == YAML_MAPPING_NODE) {
        json_write_object(json, NULL);
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
             pair < node->data.mapping.pairs.top; pair++) {
            json_write_key(json, text_of(yaml_document_get_node(document, pair->key)));
            write_node(json, document, yaml_document_get_node(document, pair->value));
        }
        json_write_object_end(json);
    } else {
        write_scalar(json, node);
    }
}

enum status yaml_put_json(struct bytes *out, struct view yaml, struct error *err)
{
    yaml_parser_t parser;
    yaml_document_t document;
    enum status status = STATUS_OK;
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(err);
    yaml_parser_set_input_string(&parser, (const unsigned char *)yaml.data, yaml.size);
    if (yaml_parser_load(&parser, &document)) {
        struct json_writer json = {.out = out};
        write_node(&json, &document, yaml_document_get_root_node(&document));
        yaml_document_delete(&document);
    } else if (parser.problem) {
        status = error_set(err, STATUS_INTERNAL, "line %zu of the YAML: %s",
                           parser.problem_mark.line + 1, parser.problem);
    } else {
        status = error_no_memory(err);
    }
    yaml_parser_delete(&parser);
    return status;
}
