/* A JSON file of any size, an item at a time.
 *
 * Jansson needs ten times the size of an export with brush regions. So the text is cut up by its
 * brackets and quotes alone, and Jansson parses one task or annotation, then the next. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* Finds the one value that the text must be. */
bool json_text_root(Bytes text, Bytes *root, Error *error);

/* The text of an object's member. Its data is NULL if there is none, or no object. */
Bytes json_text_member(Bytes object, const char *name);

typedef bool JsonVisitor(void *context, const json_t *item, Error *error);

/* Visits each object in an array, or else the value itself. `text` is the whole, for its lines. */
bool json_text_visit(Bytes text, Bytes value, JsonVisitor *visit, void *context, Error *error);

/* Jansson's own getter reads whatever is no number as 0. */
bool json_take_number(const json_t *value, const char *name, double *number, Error *error);

static inline bool json_take_member(const json_t *object, const char *name, double *number,
                                    Error *error)
{
    return json_take_number(json_object_get(object, name), name, number, error);
}

/* Whether a member is there, and not null. */
static inline bool json_has(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return value && !json_is_null(value);
}
