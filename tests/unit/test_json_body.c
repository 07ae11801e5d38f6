#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sodium.h>

#include "api/base64.h"
#include "base/memory.h"
#include "base/random.h"
#include "server/bytes.h"
#include "server/json_body.h"

/* Short or long, with or without what JSON must escape or the scan could take for structure. */
static json_t *random_string(Random *random)
{
    static const char alphabet[] = "nr/:{}[], \r\n\"\\";
    char text[600];
    int length = random_below(random, random_chance(random, 0.5f) ? 8 : sizeof text);
    int letters = (int)strlen(alphabet) - random_below(random, 5);
    for (int i = 0; i < length; i++)
        text[i] = alphabet[random_below(random, letters)];
    return json_stringn(text, length);
}

static json_t *random_value(Random *random, int depth, bool object)
{
    if (!object && (depth == 0 || random_chance(random, 0.7f)))
        return random_chance(random, 0.8f) ? random_string(random) : json_integer(depth);
    json_t *container = object || random_chance(random, 0.5f) ? json_object() : json_array();
    for (int i = random_below(random, 6); i > 0; i--) {
        json_t *key = random_string(random), *value = random_value(random, depth - 1, false);
        if (json_is_object(container))
            json_object_set_new(container, json_string_value(key), value);
        else
            json_array_append_new(container, value);
        json_decref(key);
    }
    return container;
}

static void assert_same_members(const JsonBody *json, const json_t *expected)
{
    assert_int_equal(json->count, json_object_size(expected));
    for (size_t i = 0; i < json->count; i++) {
        const Member *member = &json->members[i];
        const json_t *value = json_object_get(expected, member->name);
        if (json_is_string(value)) {
            assert_true(json_is_string(member->value));
            assert_int_equal(member->text.size, json_string_length(value));
            assert_memory_equal(member->text.data, json_string_value(value), member->text.size);
        } else {
            assert_true(json_equal(member->value, value));
        }
    }
}

static void test_members_are_those_that_jansson_finds(void **state)
{
    (void)state;
    Random random = {11};
    for (int round = 0; round < 500; round++) {
        json_t *expected = random_value(&random, 3, true);
        char *text = json_dumps(expected, JSON_INDENT(round % 3) | (round % 2 * JSON_ESCAPE_SLASH));
        JsonBody json;
        Error error;
        assert_true(json_body_parse(bytes_of(text), &json, &error));
        assert_same_members(&json, expected);
        json_body_free(&json);

        size_t cut = random_below(&random, (int)strlen(text));
        Bytes start = {memcpy(xmalloc(cut), text, cut), cut};
        assert_false(json_body_parse(start, &json, &error));
        json_body_free(&json);
        free((void *)start.data);
        free(text);
        json_decref(expected);
    }
}

static void test_a_long_member_is_not_copied(void **state)
{
    (void)state;
    char *text = xasprintf("\xef\xbb\xbf {\"n\": 1, \"image\": \"%01000d\"}", 0);
    JsonBody json;
    Error error;
    assert_true(json_body_parse(bytes_of(text), &json, &error));
    assert_ptr_equal(json.members[1].text.data, strchr(text, '0'));
    json_body_free(&json);
    free(text);
}

static void test_escaped_base64_is_lifted_too(void **state)
{
    (void)state;
    char *text = xasprintf("{\"image\": \"%01000d\\u002B\\u002b\\/\\r\\n\\u003d\\u00e9\\u0\"}", 0);
    JsonBody json;
    Error error;
    assert_true(json_body_parse(bytes_of(text), &json, &error));
    assert_int_equal(json_string_length(json.members[0].value), 0);
    assert_true(bytes_spell(bytes_after(json.members[0].text, 1000), "++/\r\n=\\u00e9\\u0"));
    json_body_free(&json);
    free(text);
}

static void test_limits_are_named(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"{\"a\":[", "{},", "32768 bytes"},  {"{\"a\":[", "\"\",", "32768 bytes"},
        {"{\"a\":[\"", "xx", "32768 bytes"}, {"{\"a\":", "[", "deeper than the limit of 16"},
        {"{", "\"a\":1,", "32 members"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buffer text = {0};
        buffer_printf(&text, "%s", cases[i][0]);
        for (int count = 0; count < JSON_MAX_STRUCTURE; count++)
            buffer_printf(&text, "%s", cases[i][1]);
        buffer_printf(&text, "\"");
        JsonBody json;
        Error error;
        assert_false(json_body_parse(buffer_bytes(&text), &json, &error));
        assert_int_equal(error.kind, ERROR_TOO_LARGE);
        assert_non_null(strstr(error.message, cases[i][2]));
        json_body_free(&json);
        buffer_free(&text);
    }
}

static void test_base64_agrees_with_libsodium_in_every_variant(void **state)
{
    (void)state;
    static const int variants[] = {
        sodium_base64_VARIANT_ORIGINAL, sodium_base64_VARIANT_ORIGINAL_NO_PADDING,
        sodium_base64_VARIANT_URLSAFE, sodium_base64_VARIANT_URLSAFE_NO_PADDING};
    Random random = {13};
    uint8_t data[200];
    char text[2 * sizeof data];
    for (size_t size = 0; size < sizeof data; size++) {
        data[size] = (uint8_t)random_next(&random);
        for (size_t i = 0; i < COUNT_OF(variants); i++) {
            sodium_bin2base64(text, sizeof text, data, size, variants[i]);
            Buffer decoded = {0}, encoded = {0};
            Error error;
            assert_true(base64_decode(bytes_of(text), &decoded, &error));
            assert_int_equal(decoded.size, size);
            assert_memory_equal(decoded.data, data, size);
            if (variants[i] == sodium_base64_VARIANT_ORIGINAL) {
                base64_encode((Bytes){data, size}, &encoded);
                assert_int_equal(encoded.size, strlen(text));
                assert_memory_equal(encoded.data, text, encoded.size);
            }
            buffer_free(&decoded);
            buffer_free(&encoded);
        }
    }
}

static void test_what_is_not_base64_is_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {"frame.jpg", "b'QUJD'", "QQ==QUJD", "QUJDR", "QU%2BD"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buffer decoded = {0};
        Error error;
        assert_false(base64_decode(bytes_of(cases[i]), &decoded, &error));
        buffer_free(&decoded);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_members_are_those_that_jansson_finds),
        cmocka_unit_test(test_a_long_member_is_not_copied),
        cmocka_unit_test(test_escaped_base64_is_lifted_too),
        cmocka_unit_test(test_limits_are_named),
        cmocka_unit_test(test_base64_agrees_with_libsodium_in_every_variant),
        cmocka_unit_test(test_what_is_not_base64_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
