#include "server/json_body.h"

#include <sodium.h>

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

/* Takes what follows a backslash, unless it stands for something other than ASCII. */
static uint8_t take_escape(Bytes *rest)
{
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    uint8_t meaning = meanings[rest->data[0]];
    if (meaning) {
        *rest = bytes_after(*rest, 1);
        return meaning;
    }
    Bytes code = *rest;
    if (!bytes_skip(&code, "u00") || code.size < 2 ||
        sodium_hex2bin(&meaning, 1, (const char *)code.data, 2, NULL, NULL, NULL) != 0 ||
        !isascii(meaning))
        return '\\';
    *rest = bytes_after(code, 2);
    return meaning;
}

/* Base64 has escapes if its lines are wrapped, or if its encoder keeps `/`, `+` or `=` from HTML.
 */
static Bytes unescape(Bytes text, Arena *arena)
{
    if (!memchr(text.data, '\\', text.size))
        return text;
    uint8_t *copy = arena_adopt(arena, xmalloc(text.size)), *end = copy;
    while (text.size) {
        Bytes plain = bytes_split(&text, '\\');
        end = mempcpy(end, plain.data, plain.size);
        if (text.size)
            *end++ = take_escape(&text);
    }
    return (Bytes){copy, (size_t)(end - copy)};
}

static void keep(Skeleton *skeleton, Bytes text)
{
    skeleton->structure += text.size;
    if (skeleton->structure <= JSON_MAX_STRUCTURE)
        buffer_append(&skeleton->text, text.data, text.size);
}

static void scan_string(Bytes *rest, Skeleton *skeleton, JsonBody *json)
{
    Bytes string = {rest->data, string_size(*rest)};
    *rest = bytes_after(*rest, string.size ? string.size : rest->size);
    if (string.size == 0) {
        keep(skeleton, bytes_of("\"")); /* enough for Jansson to say that it never ends */
    } else if (skeleton->at_a_value && string.size > LONG_STRING) {
        Bytes inside = {string.data + 1, string.size - 2};
        json->members[skeleton->members - 1].text = unescape(inside, &json->arena);
        keep(skeleton, bytes_of("\"\""));
    } else {
        keep(skeleton, string);
    }
    skeleton->at_a_value = false;
}

static void scan_symbol(Bytes *rest, Skeleton *skeleton)
{
    uint8_t symbol = rest->data[0];
    skeleton->depth += (symbol == '{' || symbol == '[') - (symbol == '}' || symbol == ']');
    skeleton->at_a_value = symbol == ':' && skeleton->depth == 1;
    skeleton->members += skeleton->at_a_value;
    keep(skeleton, (Bytes){&symbol, 1});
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
                       "the JSON has more than the limit of %d bytes besides its files",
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
