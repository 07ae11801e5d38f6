#include "datasets/exports/json_text.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_ITEM_BYTES = 16 << 20
};

typedef struct {
    const uint8_t *at, *end;
} Cursor;

/* Between the brackets of a value. */
static Cursor inside(Bytes value)
{
    return (Cursor){value.data + 1, value.data + value.size - 1};
}

static void skip_space(Cursor *cursor)
{
    while (cursor->at < cursor->end && isspace(*cursor->at))
        cursor->at++;
}

static bool skip_symbol(Cursor *cursor, uint8_t symbol)
{
    skip_space(cursor);
    bool found = cursor->at < cursor->end && *cursor->at == symbol;
    cursor->at += found;
    return found;
}

static bool ends_value(uint8_t c)
{
    return c == ',' || c == ':' || isspace(c);
}

/* False if the text ends within the value. */
static bool take_value(Cursor *cursor, Bytes *value)
{
    skip_space(cursor);
    const uint8_t *at = cursor->at, *end = cursor->end;
    ptrdiff_t depth = 0;
    bool quoted = false;
    for (; at < end && (quoted || depth > 0 || !ends_value(*at)); at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (quoted)
            at += *at == '\\' && at + 1 < end;
        else
            depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
    }
    *value = (Bytes){cursor->at, at - cursor->at};
    cursor->at = at;
    return !quoted && depth <= 0;
}

static size_t line_at(Bytes text, const uint8_t *place)
{
    size_t line = 1;
    for (const uint8_t *at = text.data; at < place; at++)
        line += *at == '\n';
    return line;
}

bool json_text_root(Bytes text, Bytes *root, Error *error)
{
    Cursor cursor = {text.data, text.data + text.size};
    if (!take_value(&cursor, root))
        return failure(error, ERROR_INVALID,
                       "the JSON is cut short, or a bracket or quote is open");
    skip_space(&cursor);
    return cursor.at == cursor.end ||
           failure(error, ERROR_INVALID, "line %zu: more follows the end of the JSON",
                   line_at(text, cursor.at));
}

Bytes json_text_member(Bytes object, const char *name)
{
    if (object.size < 2 || object.data[0] != '{')
        return (Bytes){0};
    Cursor cursor = inside(object);
    size_t length = strlen(name);
    Bytes key, value;
    while (take_value(&cursor, &key) && skip_symbol(&cursor, ':') && take_value(&cursor, &value)) {
        if (key.size == length + 2 && memcmp(key.data + 1, name, length) == 0)
            return value;
        skip_symbol(&cursor, ',');
    }
    return (Bytes){0};
}

static bool visit_item(Bytes text, Bytes item, JsonVisitor *visit, void *context, Error *error)
{
    if (item.size > MAX_ITEM_BYTES)
        return failure(error, ERROR_TOO_LARGE, "line %zu: an item is over the limit of %d bytes",
                       line_at(text, item.data), MAX_ITEM_BYTES);
    json_error_t cause;
    json_auto_t *value = json_loadb((const char *)item.data, item.size,
                                    JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &cause);
    if (!value)
        return failure(error, ERROR_INVALID, "line %zu: %s",
                       line_at(text, item.data + cause.position), cause.text);
    if (!json_is_object(value))
        return failure(error, ERROR_INVALID, "line %zu: an object is expected, not %.*s",
                       line_at(text, item.data), item.size < 40 ? (int)item.size : 40, item.data);
    return visit(context, value, error);
}

bool json_text_visit(Bytes text, Bytes value, JsonVisitor *visit, void *context, Error *error)
{
    if (value.size < 2 || value.data[0] != '[')
        return visit_item(text, value, visit, context, error);
    Cursor cursor = inside(value);
    for (skip_space(&cursor); cursor.at < cursor.end; skip_space(&cursor)) {
        Bytes item;
        take_value(&cursor, &item);
        if (!visit_item(text, item, visit, context, error))
            return false;
        if (!skip_symbol(&cursor, ',') && cursor.at < cursor.end)
            return failure(error, ERROR_INVALID, "line %zu: a comma is expected",
                           line_at(text, cursor.at));
    }
    return true;
}

bool json_take_number(const json_t *value, const char *name, double *number, Error *error)
{
    *number = json_number_value(value);
    return json_is_number(value) ||
           failure(error, ERROR_INVALID, "\"%s\" %s", name,
                   value ? "holds something other than a number" : "is missing");
}
