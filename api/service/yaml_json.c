/* Turns libyaml's nodes into jansson's. */
#include "api/service/yaml_json.h"

#include "base/document.h"
#include "base/number.h"

#include <yaml.h>

static struct view text_of(const yaml_node_t *scalar)
{
    return (struct view){(const char *)scalar->data.scalar.value, scalar->data.scalar.length};
}

/* libyaml leaves the types of plain scalars to its caller. */
static json_t *convert_scalar(const yaml_node_t *scalar)
{
    struct view text = text_of(scalar);
    int64_t whole;
    double real;
    if (scalar->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return document_string(text);
    if (view_is(text, "true") || view_is(text, "false"))
        return json_boolean(view_is(text, "true"));
    if (view_is(text, "null"))
        return json_null();
    if (view_to_i64(text, &whole))
        return json_integer(whole);
    return number_parse_double(text, &real) ? document_real(real) : document_string(text);
}

static json_t *convert(yaml_document_t *yaml, const yaml_node_t *node)
{
    if (node->type == YAML_SEQUENCE_NODE) {
        json_t *array = json_array();
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            array = document_append(array, convert(yaml, yaml_document_get_node(yaml, *item)));
        return array;
    }
    if (node->type == YAML_MAPPING_NODE) {
        json_t *object = json_object();
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
             pair < node->data.mapping.pairs.top; pair++) {
            const char *key = text_of(yaml_document_get_node(yaml, pair->key)).data;
            object =
                document_set(object, key, convert(yaml, yaml_document_get_node(yaml, pair->value)));
        }
        return object;
    }
    return convert_scalar(node);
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
        document_put(out, convert(&document, yaml_document_get_root_node(&document)));
        status = bytes_status(out, err);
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
