/* JSON from a weight file, parsed in bounded memory. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

enum {
    HEADER_JSON_MAX_VALUES = 250000
};

/* A new reference to the object that the text holds. Anything else, a repeated key or too many
 * values is an error. */
json_t *header_json_parse(Bytes text, Error *error);
