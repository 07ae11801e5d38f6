#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/random.h"
#include "server/bytes.h"
#include "server/multipart.h"

#define TYPE "multipart/form-data; boundary=Bound"
#define HEAD "Content-Disposition: form-data; name=\"image\"\r\n\r\n"
#define FORM "--Bound\r\n" HEAD "abc\r\n--Bound--\r\n"
#define WITH_HEAD(head) "--Bound\r\n" head "\r\n\r\nabc\r\n--Bound--\r\n"

static void assert_bytes(Bytes actual, Bytes expected)
{
    assert_int_equal(actual.size, expected.size);
    assert_memory_equal(actual.data, expected.data, actual.size);
}

static void test_every_spelling_gives_the_same_part(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {TYPE, FORM},
        {TYPE "; charset=utf-8", FORM},
        {TYPE "; charset=utf-8", "a preamble\r\n" FORM "an epilogue"},
        {"Multipart/Form-Data;charset=utf-8;BOUNDARY=\"Bound\"", "\r\n" FORM},
        {"multipart/form-data", FORM},
        {"multipart/form-data; boundary=another", FORM},
        {"application/json", FORM},
        {"", FORM},
        {TYPE, FORM "\r\n"},
        {TYPE, "--Bound\r\n" HEAD "abc\r\n--Bound--"},
        {TYPE, "--Bound \t\r\n" HEAD "abc\r\n--Bound-- \r\n"},
        {TYPE, "--Bound\nContent-Disposition: form-data; name=image\n\nabc\n--Bound--\n"},
        {"multipart/form-data; boundary=B", "--B\r\n" HEAD "abc\r\n--B--\r\n"},
        {"multipart/form-data; boundary=\"a b;c\"", "\r\n--a b;c\r\n" HEAD "abc\r\n--a b;c--"},
        {TYPE, WITH_HEAD("Content-Disposition: form-data; name=image")},
        {TYPE, WITH_HEAD("content-disposition:form-data;name=\"image\"")},
        {TYPE, WITH_HEAD("Content-Disposition: form-data;\r\n name=\"image\"")},
        {TYPE, WITH_HEAD("Content-Disposition: form-data; filename=\"a; name=x\"; name=image")},
        {TYPE, WITH_HEAD("Content-Disposition: form-data; filename=\"\\\"; name=x\"; name=image")},
        {TYPE, WITH_HEAD("Content-Type: image/png\r\nContent-Transfer-Encoding: binary\r\n"
                         "Content-Disposition: form-data; name=image; filename*=utf-8''a.png")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Multipart form;
        Error error;
        assert_true(multipart_recognise(cases[i][0], bytes_of(cases[i][1])));
        if (!multipart_parse(cases[i][0], bytes_of(cases[i][1]), &form, &error))
            fail_msg("case %zu: %s", i, error.message);
        assert_int_equal(form.count, 1);
        assert_bytes(form.parts[0].name, bytes_of("image"));
        assert_bytes(form.parts[0].value, bytes_of("abc"));
    }
}

static void test_a_faulty_form_is_refused_by_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {TYPE, "--Bound\r\n" HEAD "abc", "no closing boundary"},
        {TYPE, "--Bound\r\n" HEAD "abc\r\n--Bound\r\n", "cut short"},
        {TYPE, "nothing of the kind", "does not occur"},
        {"multipart/form-data", "nothing of the kind", "needs a boundary"},
        {TYPE, WITH_HEAD("Content-Disposition: form-data; filename=a"), "no name"},
        {TYPE, WITH_HEAD("Content-Transfer-Encoding: base64"), "Content-Transfer-Encoding"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Multipart form;
        Error error;
        assert_false(multipart_parse(cases[i][0], bytes_of(cases[i][1]), &form, &error));
        assert_int_equal(error.kind, ERROR_USAGE);
        assert_non_null(strstr(error.message, cases[i][2]));
    }
}

static void test_a_file_is_no_form_whatever_its_type(void **state)
{
    (void)state;
    assert_false(multipart_recognise(TYPE, bytes_of("\x89PNG\r\n")));
    assert_false(multipart_recognise("text/plain", bytes_of("some text")));
}

static void test_parts_and_their_heads_are_bounded(void **state)
{
    (void)state;
    for (int count = MULTIPART_MAX_PARTS; count <= MULTIPART_MAX_PARTS + 1; count++) {
        Buffer body = {0};
        for (int i = 0; i < count; i++)
            buffer_printf(&body, "--Bound\r\n" HEAD "\r\n");
        buffer_printf(&body, "--Bound--");
        Multipart form;
        Error error = {0};
        multipart_parse(TYPE, buffer_bytes(&body), &form, &error);
        assert_int_equal(error.kind, count > MULTIPART_MAX_PARTS ? ERROR_TOO_LARGE : ERROR_NONE);
        buffer_free(&body);
    }
    Buffer body = {0};
    buffer_printf(&body, "--Bound\r\nX: %*d\r\n" HEAD "\r\n--Bound--", MULTIPART_MAX_HEAD, 1);
    Multipart form;
    Error error;
    assert_false(multipart_parse(TYPE, buffer_bytes(&body), &form, &error));
    assert_non_null(strstr(error.message, "8192"));
    buffer_free(&body);
}

/* Made of pieces that come as close to a boundary as they can without being one. */
static void append_tricky_value(Random *random, Buffer *value)
{
    static const char *const pieces[] = {
        "\r", "\n", "\r\n", "--", "\r\n--Boun", "\r\n--Bounds", "x--Bound\r\n", "\r\n--Bound--x",
    };
    buffer_reserve(value, 1);
    for (int i = random_below(random, 8); i > 0; i--) {
        const char *piece = pieces[random_below(random, COUNT_OF(pieces))];
        buffer_append(value, piece, strlen(piece));
        buffer_append(value, "", random_chance(random, 0.2f));
    }
}

/* On a copy of the exact size, so that a sanitizer sees any read past the end. */
static bool parses(const uint8_t *data, size_t size)
{
    Bytes copy = {memcpy(xmalloc(size), data, size), size};
    Multipart form;
    Error error;
    bool ok = multipart_parse(TYPE, copy, &form, &error);
    for (size_t i = 0; ok && i < form.count; i++) {
        Bytes value = form.parts[i].value;
        assert_true(value.data >= copy.data && value.data + value.size <= copy.data + size);
    }
    free((void *)copy.data);
    return ok;
}

static void test_random_forms_round_trip_and_never_parse_when_cut(void **state)
{
    (void)state;
    Random random = {7};
    for (int round = 0; round < 2000; round++) {
        Buffer values[4] = {0}, body = {0};
        size_t count = 1 + random_below(&random, COUNT_OF(values));
        for (size_t i = 0; i < count; i++) {
            append_tricky_value(&random, &values[i]);
            buffer_printf(&body, "--Bound\r\n" HEAD);
            buffer_append(&body, values[i].data, values[i].size);
            buffer_printf(&body, "\r\n");
        }
        buffer_printf(&body, "--Bound--");

        Multipart form;
        Error error;
        assert_true(multipart_parse(TYPE, buffer_bytes(&body), &form, &error));
        assert_int_equal(form.count, count);
        for (size_t i = 0; i < count; i++) {
            assert_bytes(form.parts[i].value, buffer_bytes(&values[i]));
            buffer_free(&values[i]);
        }

        size_t cut = random_below(&random, (int)body.size);
        bool looks_closed = cut >= 9 && memcmp(body.data + cut - 9, "--Bound--", 9) == 0;
        assert_true(looks_closed || !parses(body.data, cut));
        body.data[cut] = "\r\n-\";=\\ "[random_below(&random, 9)];
        parses(body.data, body.size);
        buffer_free(&body);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_spelling_gives_the_same_part),
        cmocka_unit_test(test_a_faulty_form_is_refused_by_its_cause),
        cmocka_unit_test(test_a_file_is_no_form_whatever_its_type),
        cmocka_unit_test(test_parts_and_their_heads_are_bounded),
        cmocka_unit_test(test_random_forms_round_trip_and_never_parse_when_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
