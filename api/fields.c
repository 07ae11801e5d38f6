#include "api/fields.h"

#include "api/base64.h"
#include "base/numbers.h"
#include "server/bytes.h"
#include "server/json_body.h"
#include "server/multipart.h"

enum {
    MAX_TEXT = 256,
    MAX_NESTED_TEXT = 4096,
    MAX_QUOTED_NAME = 64,
};

typedef struct {
    const Field *fields;
    Bytes *values;
    Arena *arena;
} Reader;

static Bytes *value_of(const Reader *reader, const Field *field)
{
    return &reader->values[field - reader->fields];
}

static const Field *find_field(const Reader *reader, Bytes name, Error *error)
{
    for (const Field *field = reader->fields; field->name; field++) {
        if (name.size == strlen(field->name) && memcmp(name.data, field->name, name.size) == 0)
            return field;
    }
    Buffer known = {0};
    for (const Field *field = reader->fields; field->name; field++)
        buffer_printf(&known, "%s%s", known.size ? ", " : "", field->name);
    error_set(error, ERROR_USAGE, "unknown option '%.*s'; the known names are %s",
              (int)min_size(name.size, MAX_QUOTED_NAME), name.data, (char *)known.data);
    buffer_free(&known);
    return NULL;
}

static bool set_text(const Reader *reader, const Field *field, Bytes text, Error *error)
{
    text = bytes_trim(text);
    if (text.size == 0)
        return true;
    if (field->kind == FIELD_FILE)
        return failure(error, ERROR_USAGE, "%s belongs in the body, not the query", field->name);

    Bytes *value = value_of(reader, field);
    const char *earlier = (const char *)value->data;
    bool adds = earlier && (field->kind == FIELD_LIST || field->kind == FIELD_NESTED);
    size_t limit = field->kind == FIELD_NESTED ? MAX_NESTED_TEXT : MAX_TEXT;
    if (text.size + (adds ? value->size : 0) > limit || memchr(text.data, 0, text.size))
        return failure(error, ERROR_USAGE, "%s must be text of at most %zu bytes", field->name,
                       limit);
    char *copy = arena_adopt(reader->arena, xasprintf("%s%s%.*s", adds ? earlier : "",
                                                      adds ? "," : "", (int)text.size, text.data));
    if (earlier && !adds && strcmp(earlier, copy) != 0) {
        return failure(error, ERROR_USAGE, "%s is given twice, as '%s' and as '%s'", field->name,
                       earlier, copy);
    }
    *value = bytes_of(copy);
    return true;
}

static bool set_file(const Reader *reader, const Field *field, Bytes file, Error *error)
{
    if (value_of(reader, field)->data)
        return failure(error, ERROR_USAGE, "%s is given twice: send one a request", field->name);
    if (file.size == 0)
        return failure(error, ERROR_USAGE, "%s is empty", field->name);
    *value_of(reader, field) = file;
    return true;
}

static bool set_encoded_file(const Reader *reader, const Field *field, Bytes text, Error *error)
{
    Buffer file = {0};
    bool decoded = base64_decode(text, &file, error);
    arena_adopt(reader->arena, file.data);
    if (!decoded)
        return failure_within(error, "%s", field->name);
    return set_file(reader, field, buffer_bytes(&file), error);
}

/* Where a file is expected, some clients put its base64 or its data URL. */
static Bytes decode_if_base64(const Reader *reader, Bytes bytes)
{
    if (!bytes_start_as_text(bytes))
        return bytes;
    Buffer file = {0};
    Error ignored;
    bool decoded = base64_decode(bytes, &file, &ignored);
    arena_adopt(reader->arena, file.data);
    return decoded ? buffer_bytes(&file) : bytes;
}

static bool read_query(const Reader *reader, const Request *request, Error *error)
{
    for (size_t i = 0; i < request->query_count; i++) {
        const Field *field = find_field(reader, bytes_of(request->query[i].name), error);
        if (!field || !set_text(reader, field, request->query[i].value, error))
            return false;
    }
    return true;
}

static bool read_part(const Reader *reader, const Part *part, Error *error)
{
    const Field *field = find_field(reader, part->name, error);
    if (!field)
        return false;
    if (field->kind != FIELD_FILE)
        return set_text(reader, field, part->value, error);
    if (part->value.size == 0 && !part->names_file) /* a browser's input with no file chosen */
        return true;
    Bytes file = decode_if_base64(reader, part->value);
    if (!part->names_file && bytes_start_as_text(file)) {
        return failure(error, ERROR_USAGE,
                       "%s is text, not a file: attach the file, as in curl -F %s=@FILE",
                       field->name, field->name);
    }
    return set_file(reader, field, file, error);
}

static bool read_form(const Reader *reader, const Request *request, Error *error)
{
    Multipart form;
    bool ok = multipart_parse(request->content_type, request->body, &form, error);
    for (size_t i = 0; ok && i < form.count; i++)
        ok = read_part(reader, &form.parts[i], error);
    return ok;
}

/* Spells the value as a query would. False if the kind does not take its type. */
static bool spell_scalar(const json_t *value, FieldKind kind, Buffer *text)
{
    if (json_is_string(value))
        buffer_printf(text, "%.*s", MAX_TEXT + 1, json_string_value(value));
    else if (json_is_number(value) && kind != FIELD_WORD)
        buffer_printf(text, "%.15g", json_number_value(value));
    else
        return false;
    return true;
}

static bool spell(const json_t *value, FieldKind kind, Buffer *text)
{
    if (kind == FIELD_NESTED) {
        char *json = json_is_array(value) ? json_dumps(value, JSON_COMPACT) : NULL;
        if (json)
            buffer_printf(text, "%s", json);
        free(json);
        return text->size > 0;
    }
    if (!json_is_array(value) || kind != FIELD_LIST)
        return spell_scalar(value, kind, text);
    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_append(text, ",", i > 0);
        if (!spell_scalar(json_array_get(value, i), kind, text))
            return false;
    }
    return true;
}

static bool read_member(const Reader *reader, const Member *member, Error *error)
{
    static const char *const expected[] = {
        [FIELD_FILE] = "a string of base64", [FIELD_WORD] = "a string",
        [FIELD_NUMBER] = "a number",         [FIELD_LIST] = "a string or a flat array",
        [FIELD_NESTED] = "an array",
    };
    const Field *field = find_field(reader, bytes_of(member->name), error);
    if (!field || json_is_null(member->value))
        return field;
    if (json_is_string(member->value)) {
        return field->kind == FIELD_FILE ? set_encoded_file(reader, field, member->text, error)
                                         : set_text(reader, field, member->text, error);
    }
    Buffer text = {0};
    bool ok =
        field->kind != FIELD_FILE && spell(member->value, field->kind, &text)
            ? set_text(reader, field, buffer_bytes(&text), error)
            : failure(error, ERROR_USAGE, "%s must be %s", field->name, expected[field->kind]);
    buffer_free(&text);
    return ok;
}

static bool read_json(const Reader *reader, Bytes body, Error *error)
{
    JsonBody json;
    bool ok = json_body_parse(body, &json, error);
    for (size_t i = 0; ok && i < json.count; i++)
        ok = read_member(reader, &json.members[i], error);
    json_body_free(&json);
    return ok;
}

static bool is_url_encoded(const Field *fields, Bytes body)
{
    for (const Field *field = fields; field->name; field++) {
        Bytes rest = body;
        if (bytes_skip(&rest, field->name) && bytes_skip(&rest, "="))
            return true;
    }
    return false;
}

/* The bytes decide, since content types are so often wrong: curl calls every file a web form. */
bool fields_read(const Request *request, const Field *fields, Bytes *values, Arena *arena,
                 Error *error)
{
    const Reader reader = {fields, values, arena};
    if (!read_query(&reader, request, error))
        return false;
    if (request->body.size == 0)
        return true;
    if (json_body_recognise(request->body))
        return read_json(&reader, request->body, error);
    if (multipart_recognise(request->content_type, request->body))
        return read_form(&reader, request, error);
    if (is_url_encoded(fields, request->body)) {
        return failure(error, ERROR_USAGE,
                       "the body is a URL-encoded form, which cannot hold a file: send a multipart "
                       "form (curl -F, or files= in Python's requests) or JSON");
    }
    Bytes file = decode_if_base64(&reader, request->body), type = bytes_of(request->content_type);
    if (bytes_start_as_text(file) && bytes_skip(&type, "application/json"))
        return read_json(&reader, request->body, error); /* which says what is wrong with it */
    return set_file(&reader, &fields[0], file, error);
}
