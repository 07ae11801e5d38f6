#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/random.h"
#include "models/header_json.h"
#include "models/safetensors.h"
#include "tests/unit/scratch_file.h"

static const Metadata sample_metadata[] = {{"note", "\"Müller\"\n"}, {"absent", NULL}, {0}};

static State sample_state(uint64_t seed)
{
    State state = {0};
    state_add(&state, "stem.weight", (Shape){3, 1, 2, 5}, ROLE_WEIGHT);
    state_add(&state, "adam", (Shape){1, 1, 1, 1}, ROLE_OPTIMIZER);
    state_add(&state, "norm.moments", (Shape){1, 1, 2, 7}, ROLE_STATISTIC);
    Random random = {seed};
    for (size_t i = 0; i < state.count; i++) {
        for (size_t j = 0; j < shape_size(state.tensors[i]->shape); j++)
            state.tensors[i]->values[j] = random_normal(&random);
    }
    return state;
}

/* The file's bytes. */
static Buffer write_sample(const char *path)
{
    State state = sample_state(1);
    assert_true(safetensors_write(path, &state, sample_metadata, &(Error){0}));
    state_free(&state);
    return scratch_file_read(path);
}

static bool fill(const char *path, State *state, Error *error)
{
    Safetensors *file = safetensors_open(path, error);
    bool ok = file && safetensors_fill(file, state, error);
    safetensors_close(file);
    return ok;
}

/* The header is written with ' for ". */
static void write_by_hand(const char *path, const char *header, const void *data, size_t size)
{
    Buffer contents = {0};
    uint64_t length = strlen(header);
    buffer_append(&contents, &length, sizeof length);
    for (const char *c = header; *c; c++)
        buffer_append(&contents, *c == '\'' ? "\"" : c, 1);
    buffer_append(&contents, data, size);
    scratch_file_write(path, contents.data, contents.size);
    buffer_free(&contents);
}

static void expect_error(const Error *error, ErrorKind kind, const char *words)
{
    if (error->kind != kind || !strstr(error->message, words))
        fail_msg("expected \"%s\" (%d), got \"%s\" (%d)", words, kind, error->message, error->kind);
}

static void expect_refusal(const char *path, ErrorKind kind, const char *words)
{
    Error error;
    assert_null(safetensors_open(path, &error));
    expect_error(&error, kind, words);
    expect_error(&error, kind, path);
}

static void test_round_trip(void **path)
{
    Buffer first = write_sample(*path), second = write_sample(*path);
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.data, second.data, first.size);

    State expected = sample_state(1), loaded = sample_state(2);
    Error error;
    Safetensors *file = safetensors_open(*path, &error);
    assert_non_null(file);
    assert_string_equal(safetensors_metadata(file, "note"), sample_metadata[0].value);
    assert_null(safetensors_metadata(file, "absent"));
    assert_true(safetensors_fill(file, &loaded, &error));
    for (size_t i = 0; i < expected.count; i++) {
        assert_memory_equal(loaded.tensors[i]->values, expected.tensors[i]->values,
                            shape_size(expected.tensors[i]->shape) * sizeof(float));
    }
    safetensors_close(file);
    state_free(&expected);
    state_free(&loaded);
    buffer_free(&first);
    buffer_free(&second);
}

static void test_filling_needs_the_same_tensors(void **path)
{
    Buffer contents = write_sample(*path);
    State state = {0};
    Error error;
    Tensor *stem = state_add(&state, "stem.weight", (Shape){3, 1, 2, 5}, ROLE_WEIGHT);
    assert_false(fill(*path, &state, &error));
    expect_error(&error, ERROR_INVALID, "tensor 'adam' is unexpected");

    state_add(&state, "head.weight", (Shape){1, 1, 1, 1}, ROLE_WEIGHT);
    assert_false(fill(*path, &state, &error));
    expect_error(&error, ERROR_INVALID, "tensor 'head.weight' is missing");

    stem->shape = (Shape){1, 3, 2, 5};
    assert_false(fill(*path, &state, &error));
    expect_error(&error, ERROR_INVALID, "shape is [3, 1, 2, 5], and should be [1, 3, 2, 5]");
    state_free(&state);
    buffer_free(&contents);
}

static void test_a_refused_write_keeps_the_old_file(void **path)
{
    Buffer contents = write_sample(*path);
    State state = sample_state(2);
    Error error;
    assert_false(safetensors_write(*path, &state, (Metadata[]){{"note", "\xfc"}, {0}}, &error));
    expect_error(&error, ERROR_INVALID, "'note' is not UTF-8");

    state.tensors[2]->values[13] = NAN;
    assert_false(safetensors_write(*path, &state, NULL, &error));
    expect_error(&error, ERROR_INVALID, "'norm.moments' holds NaN");

    Buffer after = scratch_file_read(*path);
    assert_int_equal(after.size, contents.size);
    assert_memory_equal(after.data, contents.data, after.size);
    state_free(&state);
    buffer_free(&after);
    buffer_free(&contents);
}

static void test_halves_are_widened_and_other_types_skipped(void **path)
{
    const uint16_t data[] = {0x3c00, 0xc500, 0x0001, 0x7bff, 0x3f80, 0xc2f7, 0x7c00, 1, 0, 0, 0};
    write_by_hand(*path,
                  "{'steps':{'dtype':'I64','shape':[],'data_offsets':[14,22]},"
                  " 'f16':{'dtype':'F16','shape':[2,2],'data_offsets':[0,8]},"
                  " 'bf16':{'dtype':'BF16','shape':[2],'data_offsets':[8,12]},"
                  " 'none':{'dtype':'F32','shape':[0,4],'data_offsets':[8,8]},"
                  " 'infinite':{'dtype':'F16','shape':[1],'data_offsets':[12,14]}}  ",
                  data, sizeof data);
    Error error;
    Safetensors *file = safetensors_open(*path, &error);
    assert_non_null(file);
    assert_null(safetensors_metadata(file, "note"));

    float values[4];
    const float f16[] = {1, -5, 0x1p-24f, 65504}, bf16[] = {1, -123.5f};
    assert_true(safetensors_read(file, "f16", (Axes){2, {2, 2}}, values, &error));
    assert_memory_equal(values, f16, sizeof f16);
    assert_true(safetensors_read(file, "bf16", (Axes){1, {2}}, values, &error));
    assert_memory_equal(values, bf16, sizeof bf16);

    assert_false(safetensors_read(file, "infinite", (Axes){1, {1}}, values, &error));
    expect_error(&error, ERROR_INVALID, "NaN or infinity");
    assert_false(safetensors_read(file, "steps", (Axes){0}, values, &error));
    expect_error(&error, ERROR_UNSUPPORTED, "its type is I64");
    safetensors_close(file);
}

#define TENSOR(name, shape, offsets) \
    "'" name "':{'dtype':'F32','shape':[" shape "],'data_offsets':[" offsets "]}"

static void test_faulty_headers(void **path)
{
    const struct {
        const char *header, *words;
    } cases[] = {
        {"{'a':", "not a JSON object"},
        {"{'a':[]}", "no dtype"},
        {"{'__metadata__':[]}", "metadata is not a JSON object"},
        {"{'__metadata__':{'size':256}}", "'size' is not text"},
        {"{" TENSOR("a", "1", "0,4") "," TENSOR("a", "1", "4,8") "}", "duplicate"},
        {"{" TENSOR("a", "-2", "0,8") "}", "shape is not"},
        {"{" TENSOR("a", "2.0", "0,8") "}", "shape is not"},
        {"{" TENSOR("a", "1,1,1,1,1,1,1,1,2", "0,8") "}", "up to 8 sizes"},
        {"{" TENSOR("a", "3", "0,8") "}", "disagree"},
        {"{" TENSOR("a", "4611686018427387906", "0,8") "}", "disagree"}, /* wraps round to 8 */
        {"{" TENSOR("a", "2", "8,0") "}", "not a start and an end"},
        {"{" TENSOR("a", "2", "-8,0") "}", "not a start and an end"},
        {"{" TENSOR("a", "2", "0,8,8") "}", "not a start and an end"},
        {"{" TENSOR("a", "1", "4,8") "}", "follows a gap"},
        {"{" TENSOR("a", "2", "0,8") "," TENSOR("b", "1", "4,8") "}", "'b' overlaps"},
        {"{" TENSOR("a", "3", "0,12") "}", "cut short"},
        {"{" TENSOR("a", "1", "0,4") "}", "too long"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_by_hand(*path, cases[i].header, (float[2]){0}, sizeof(float[2]));
        expect_refusal(*path, ERROR_INVALID, cases[i].words);
    }
}

static void test_limits(void **path)
{
    const uint64_t start[] = {UINT64_MAX, '{'};
    scratch_file_write(*path, start, sizeof start);
    expect_refusal(*path, ERROR_TOO_LARGE, "limit of 16777216");

    Buffer many = {0}, quoted = {0};
    buffer_printf(&many, "{'a':[");
    for (int i = 0; i < HEADER_JSON_MAX_VALUES; i++)
        buffer_printf(&many, "0,");
    write_by_hand(*path, (char *)many.data, "", 0);
    expect_refusal(*path, ERROR_TOO_LARGE, "limit of 250000 JSON values");

    buffer_printf(&quoted, "{'__metadata__':{'a':'\\'%s'}}", strchr((char *)many.data, '['));
    write_by_hand(*path, (char *)quoted.data, "", 0);
    Safetensors *file = safetensors_open(*path, &(Error){0});
    assert_non_null(file);
    safetensors_close(file);
    buffer_free(&many);
    buffer_free(&quoted);
}

static void test_other_files_are_named(void **path)
{
    const struct {
        const char *contents, *words;
    } cases[] = {
        {"", "empty"},
        {"PK\3\4 archive/data.pkl", "PyTorch checkpoint"},
        {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", "pickle"},
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
        {"<!DOCTYPE html>", "web page"},
        {"x", "not a safetensors file"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scratch_file_write(*path, cases[i].contents, strlen(cases[i].contents));
        expect_refusal(*path, ERROR_UNSUPPORTED, cases[i].words);
    }
}

static void test_a_header_length_that_looks_like_a_pickle(void **path)
{
    char *header = xasprintf("%-*s", 0x280, "{}");
    write_by_hand(*path, header, "", 0);
    assert_true(fill(*path, &(State){0}, &(Error){0}));
    free(header);
}

static void test_every_truncation_is_refused(void **path)
{
    Buffer contents = write_sample(*path);
    for (size_t size = 0; size < contents.size; size++) {
        scratch_file_write(*path, contents.data, size);
        assert_null(safetensors_open(*path, &(Error){0}));
    }
    buffer_free(&contents);
}

/* The format has no checksum, so damage can pass here. It must not lead a read astray. */
static void test_random_damage_is_survived(void **path)
{
    Buffer contents = write_sample(*path);
    State state = sample_state(2);
    Random random = {3};
    int refused = 0, trials = 3000;
    for (int trial = 0; trial < trials; trial++) {
        size_t offset = random_below(&random, contents.size);
        uint8_t mask = 1 << random_below(&random, 8);
        scratch_file_flip(*path, offset, mask);
        refused += !fill(*path, &state, &(Error){0});
        scratch_file_flip(*path, offset, mask);
    }
    assert_in_range(refused, trials / 2, trials - 1);
    state_free(&state);
    buffer_free(&contents);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_SCRATCH_FILE(test_round_trip),
        TEST_WITH_SCRATCH_FILE(test_filling_needs_the_same_tensors),
        TEST_WITH_SCRATCH_FILE(test_a_refused_write_keeps_the_old_file),
        TEST_WITH_SCRATCH_FILE(test_halves_are_widened_and_other_types_skipped),
        TEST_WITH_SCRATCH_FILE(test_faulty_headers),
        TEST_WITH_SCRATCH_FILE(test_limits),
        TEST_WITH_SCRATCH_FILE(test_other_files_are_named),
        TEST_WITH_SCRATCH_FILE(test_a_header_length_that_looks_like_a_pickle),
        TEST_WITH_SCRATCH_FILE(test_every_truncation_is_refused),
        TEST_WITH_SCRATCH_FILE(test_random_damage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
