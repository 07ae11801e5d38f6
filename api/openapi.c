/* The file is ours, so a fault in it is a bug. It keeps to the YAML that means the same as JSON:
 * a plain scalar that JSON can read is a number, a boolean or null, and any other is a string. */
#include "api/openapi.h"

#include <assert.h>
#include <stdbool.h>
#include <yaml.h>

__asm__(".pushsection .rodata\n"
        "openapi_yaml:\n"
        ".incbin \"api/openapi.yaml\"\n"
        ".byte 0\n"
        ".popsection");
extern const char openapi_yaml[] __attribute__((visibility("hidden")));

static json_t *convert_scalar(const yaml_node_t *node)
{
    const char *text = (const char *)node->data.scalar.value;
    bool plain = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    json_t *literal = plain ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    return literal ? literal : json_string(text);
}

static json_t *convert(yaml_document_t *document, const yaml_node_t *node)
{
    if (node->type == YAML_SCALAR_NODE)
        return convert_scalar(node);
    if (node->type == YAML_SEQUENCE_NODE) {
        json_t *array = json_array();
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            json_array_append_new(array,
                                  convert(document, yaml_document_get_node(document, *item)));
        return array;
    }
    json_t *object = json_object();
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(document, pair->key);
        json_object_set_new(object, (const char *)key->data.scalar.value,
                            convert(document, yaml_document_get_node(document, pair->value)));
    }
    return object;
}

json_t *openapi_document(void)
{
    yaml_parser_t parser;
    yaml_document_t document;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const yaml_char_t *)openapi_yaml, strlen(openapi_yaml));
    __attribute__((unused)) bool loaded = yaml_parser_load(&parser, &document);
    assert(loaded);
    json_t *converted = convert(&document, yaml_document_get_root_node(&document));
    yaml_document_delete(&document);
    yaml_parser_delete(&parser);
    return converted;
}
