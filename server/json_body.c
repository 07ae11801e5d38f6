#include "server/json_body.h"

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

static bool is_escaped(const uint8_t *quote)
{
    const uint8_t *start = quote;
    while (start[-1] == '\\') /* the opening quote stops it */
        start--;
    return (quote - start) % 2;
}

/* With both its quotes, or 0 if it never ends. */
static size_t string_size(Bytes rest)
{
    const uint8_t *quote = rest.data, *end = rest.data + rest.size;
    do
        quote = memchr(quote + 1, '"', (size_t)(end - quote - 1));
    while (quote && is_escaped(quote));
    return quote ? (size_t)(quote + 1 - rest.data) : 0;
}

/* Takes what follows a backslash, if it is one of the escapes that encoders put into base64: for
 * wrapped lines, and for the signs that PHP, .NET and Gson keep out of HTML. Otherwise 0. */
static char take_escape(Bytes *rest)
{
    static const struct {
        const char *spelling;
        char meaning;
    } escapes[] = {{"n", '\n'},    {"r", '\r'},    {"/", '/'},    {"u002b", '+'},
                   {"u002B", '+'}, {"u003d", '='}, {"u003D", '='}};
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        size_t length = strlen(escapes[i].spelling);
        if (rest->size >= length && memcmp(rest->data, escapes[i].spelling, length) == 0) {
            *rest = bytes_after(*rest, length);
            return escapes[i].meaning;
        }
    }
    return 0;
}

/* False for a string with other escapes, which is left to Jansson. */
static bool lift(Bytes text, Member *member, Arena *arena)
{
    if (!memchr(text.data, '\\', text.size)) {
        member->text = text;
        return true;
    }
    uint8_t *copy = arena_adopt(arena, xmalloc(text.size)), *end = copy;
    while (text.size) {
        Bytes plain = bytes_split(&text, '\\');
        end = mempcpy(end, plain.data, plain.size);
        if (text.size && !(*end++ = take_escape(&text)))
            return false;
    }
    member->text = (Bytes){copy, (size_t)(end - copy)};
    return true;
}

static void scan_string(Bytes *rest, Skeleton *skeleton, JsonBody *json)
{
    size_t size = string_size(*rest);
    Bytes string = {rest->data, size ? size : rest->size};
    *rest = bytes_after(*rest, string.size);
    if (skeleton->at_a_value && size > LONG_STRING &&
        lift((Bytes){string.data + 1, size - 2}, &json->members[skeleton->members - 1],
             &json->arena))
        string = bytes_of("\"\"");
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
    arena_free(&json->arena);
    *json = (JsonBody){0};
}
