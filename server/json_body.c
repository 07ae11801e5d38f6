#include "server/json_body.h"

#include "base/numbers.h"
#include "server/bytes.h"

enum {
    LONG_STRING = 256
};

typedef struct {
    Buffer text;
    size_t structure;
    int depth;
    size_t members;  /* of the outermost object, so far */
    bool at_a_value; /* of such a member */
} Skeleton;

static bool is_utf16(Bytes body)
{
    return bytes_skip(&body, "\xff\xfe") || bytes_skip(&body, "\xfe\xff") ||
           (body.size >= 2 && body.data[0] == '{' && body.data[1] == 0);
}

bool json_body_recognise(Bytes body)
{
    Bytes text = bytes_trim(body);
    return bytes_skip(&text, "{") || bytes_skip(&text, "[") || is_utf16(body);
}

/* Takes a string with both its quotes, or all that is left if it never ends. */
static Bytes take_string(Bytes *rest, bool *plain)
{
    const uint8_t *quote = memchr(rest->data + 1, '"', rest->size - 1);
    size_t end = quote ? (size_t)(quote - rest->data) : rest->size;
    *plain = quote && !memchr(rest->data, '\\', end);
    if (!*plain) {
        for (end = 1; end < rest->size && rest->data[end] != '"';)
            end += rest->data[end] == '\\' ? 2 : 1;
    }
    Bytes string = {rest->data, min_size(end + 1, rest->size)};
    *rest = bytes_after(*rest, string.size);
    return string;
}

/* A string with escapes stays, since undoing them is Jansson's job. */
static void scan_string(Bytes *rest, Skeleton *skeleton, JsonBody *json)
{
    bool plain;
    Bytes string = take_string(rest, &plain);
    if (skeleton->at_a_value && plain && string.size > LONG_STRING) {
        json->members[skeleton->members - 1].text = (Bytes){string.data + 1, string.size - 2};
        string = bytes_of("\"\"");
    }
    buffer_append(&skeleton->text, string.data, string.size);
    skeleton->at_a_value = false;
}

static void scan_symbol(Bytes *rest, Skeleton *skeleton)
{
    uint8_t symbol = rest->data[0];
    skeleton->depth += (symbol == '{' || symbol == '[') - (symbol == '}' || symbol == ']');
    skeleton->at_a_value = symbol == ':' && skeleton->depth == 1;
    skeleton->members += skeleton->at_a_value;
    buffer_append(&skeleton->text, &symbol, 1);
    *rest = bytes_after(*rest, 1);
}

static void scan_space(Bytes *rest, Skeleton *skeleton)
{
    size_t length = 1;
    while (length < rest->size && isspace(rest->data[length]))
        length++;
    buffer_append(&skeleton->text, rest->data, length);
    *rest = bytes_after(*rest, length);
}

static bool check_limits(const Skeleton *skeleton, Error *error)
{
    if (skeleton->structure > JSON_MAX_STRUCTURE) {
        return failure(error, ERROR_TOO_LARGE,
                       "the JSON has more than the limit of %d bytes outside its strings",
                       JSON_MAX_STRUCTURE);
    }
    if (skeleton->depth > JSON_MAX_DEPTH) {
        return failure(error, ERROR_TOO_LARGE, "the JSON is nested deeper than the limit of %d",
                       JSON_MAX_DEPTH);
    }
    if (skeleton->members > JSON_MAX_MEMBERS) {
        return failure(error, ERROR_TOO_LARGE, "the JSON has more than the limit of %d members",
                       JSON_MAX_MEMBERS);
    }
    return true;
}

static bool scan(Bytes rest, Skeleton *skeleton, JsonBody *json, Error *error)
{
    while (rest.size) {
        if (isspace(rest.data[0])) {
            scan_space(&rest, skeleton);
            continue;
        }
        if (rest.data[0] == '"')
            scan_string(&rest, skeleton, json);
        else
            scan_symbol(&rest, skeleton);
        skeleton->structure++;
        if (!check_limits(skeleton, error))
            return false;
    }
    return true;
}

/* Jansson keeps members in the order of the text, which is how each finds its lifted string. */
static bool load(Bytes skeleton, JsonBody *json, Error *error)
{
    json_error_t fault;
    json->root =
        json_loadb((const char *)skeleton.data, skeleton.size, JSON_REJECT_DUPLICATES, &fault);
    if (!json->root)
        return failure(error, ERROR_USAGE, "malformed JSON, line %d: %s", fault.line, fault.text);
    if (!json_is_object(json->root))
        return failure(error, ERROR_USAGE, "the JSON body must be an object");

    const char *name;
    json_t *value;
    json_object_foreach(json->root, name, value)
    {
        Member *member = &json->members[json->count++];
        member->name = name;
        member->value = value;
        if (!member->text.data)
            member->text = bytes_of(json_is_string(value) ? json_string_value(value) : "");
    }
    return true;
}

bool json_body_parse(Bytes body, JsonBody *json, Error *error)
{
    *json = (JsonBody){0};
    if (is_utf16(body))
        return failure(error, ERROR_USAGE, "the body is UTF-16 text, and JSON must be UTF-8");
    Skeleton skeleton = {0};
    bool ok = scan(bytes_trim(body), &skeleton, json, error) &&
              load(buffer_bytes(&skeleton.text), json, error);
    buffer_free(&skeleton.text);
    return ok;
}

void json_body_free(JsonBody *json)
{
    json_decref(json->root);
    *json = (JsonBody){0};
}
