/* A JSON object whose members may be whole files in base64.
 *
 * Jansson needs up to 77 bytes for each byte of `[{},{},...]`, and copies a string twice, a byte at
 * a time. So one pass first lifts the long members out of the text, and Jansson parses the skeleton
 * that remains, if that is small. */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/buffer.h"

enum {
    JSON_MAX_STRUCTURE = 32 << 10, /* bytes in the skeleton, white space apart */
    JSON_MAX_DEPTH = 16,
    JSON_MAX_MEMBERS = 32,
};

typedef struct {
    const char *name;
    const json_t *value; /* for its type; a string's bytes are in `text` */
    Bytes text; /* a long one may lie in the body, and is true only as far as it is ASCII */
} Member;

typedef struct {
    json_t *root;
    Member members[JSON_MAX_MEMBERS];
    size_t count;
    Arena arena; /* of long strings that had escapes */
} JsonBody;

/* Whether the body starts as JSON does, in any encoding. */
bool json_body_recognise(Bytes body);

/* The caller frees the result whatever the outcome, and keeps the body until then. */
bool json_body_parse(Bytes body, JsonBody *json, Error *error);
void json_body_free(JsonBody *json);
