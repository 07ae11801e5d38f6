#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "models/storage.h"
#include "models/weight_file.h"
#include "tests/unit/scratch_file.h"

static Model *sample_model(void)
{
    const Architecture *architecture = architecture_find("polyp-fast", &(Error){0});
    Model *model = model_create(architecture, 2 * architecture->size_multiple, 7);
    model->provenance = xstrdup("{\"epochs\":3}");
    model->bf16_dice_cost = 0.0001 / 3;
    model->int8_dice_cost = -0.002;
    return model;
}

static void expect_round_trip(Model *model, void **path)
{
    size_t count = model->state.count;
    state_add(&model->state, "adam", (Shape){1, 1, 1, 4}, ROLE_OPTIMIZER);
    Error error;
    assert_true(weight_file_save(model, *path, &error));
    assert_int_equal(strspn(model->version, "0123456789abcdef"), MODEL_VERSION_LENGTH);

    Model *loaded = weight_file_load(*path, &error);
    assert_non_null(loaded);
    assert_ptr_equal(loaded->architecture, model->architecture);
    assert_int_equal(loaded->input_size, model->input_size);
    assert_string_equal(loaded->version, model->version);
    assert_string_equal(loaded->provenance, model->provenance);
    assert_true(loaded->bf16_dice_cost == model->bf16_dice_cost);
    assert_true(loaded->int8_dice_cost == model->int8_dice_cost);
    assert_int_equal(loaded->storage, model->storage);
    assert_int_equal(loaded->has_prompts, model->has_prompts);
    assert_string_equal(path_name(*path) + strlen(loaded->name), WEIGHT_FILE_EXTENSION);
    assert_int_equal(loaded->state.count, count);
    for (size_t i = 0; i < count; i++) {
        assert_memory_equal(loaded->state.tensors[i]->values, model->state.tensors[i]->values,
                            shape_size(model->state.tensors[i]->shape) * sizeof(float));
    }
    model_free(loaded);
    model_free(model);
}

static void test_round_trip(void **path)
{
    expect_round_trip(sample_model(), path);
}

/* Whatever the size of a channel's weights, the model that was rounded is the one that loads. */
static void test_round_trip_in_int8(void **path)
{
    Model *model = sample_model();
    model_add_prompts(model, 1);
    for (size_t i = 0; i < model->state.count; i++) {
        Tensor *tensor = model->state.tensors[i];
        for (size_t k = 0; k < shape_size(tensor->shape); k++)
            tensor->values[k] = ldexpf(tensor->values[k], 120 - (int)(k % tensor->shape.c) % 280);
    }
    model_set_storage(model, STORAGE_INT8);
    assert_true(isnan(model->bf16_dice_cost) && isnan(model->int8_dice_cost));
    model->bf16_dice_cost = model->int8_dice_cost = 0.25;
    expect_round_trip(model, path);
}

static void test_rounding_hides_no_nan(void **path)
{
    Model *model = sample_model();
    for (size_t i = 0; i < model->state.count; i++) {
        if (shape_size(model->state.tensors[i]->shape) > 100000)
            model->state.tensors[i]->values[0] = NAN;
    }
    model_set_storage(model, STORAGE_INT8);
    Error error;
    assert_false(weight_file_save(model, *path, &error));
    assert_non_null(strstr(error.message, "NaN"));
    model_free(model);
}

static void test_what_is_unknown_stays_unknown(void **path)
{
    Model *model = sample_model();
    free(model->provenance);
    model->provenance = NULL;
    model->bf16_dice_cost = NAN;
    Error error;
    assert_true(weight_file_save(model, *path, &error));
    Model *loaded = weight_file_load(*path, &error);
    assert_non_null(loaded);
    assert_string_equal(loaded->provenance, "{}");
    assert_true(isnan(loaded->bf16_dice_cost));
    model_free(loaded);
    model_free(model);
}

static void test_provenance_must_be_an_object(void **path)
{
    Model *model = sample_model();
    model->provenance[0] = '[';
    Error error;
    assert_false(weight_file_save(model, *path, &error));
    assert_non_null(strstr(error.message, "its provenance"));
    model_free(model);
}

/* Since the last call. */
static bool version_changed(Model *model)
{
    char before[sizeof model->version];
    memcpy(before, model->version, sizeof before);
    weight_file_version(model, model->version);
    return strcmp(before, model->version) != 0;
}

static void test_the_version_follows_the_answers(void **state)
{
    (void)state;
    Model *model = sample_model();
    assert_true(version_changed(model));

    model->bf16_dice_cost = 1;
    state_add(&model->state, "adam", (Shape){1, 1, 1, 4}, ROLE_OPTIMIZER);
    Tensor **tensors = model->state.tensors, *first = tensors[0];
    tensors[0] = tensors[1];
    tensors[1] = first;
    assert_false(version_changed(model));

    first->values[0] = nextafterf(first->values[0], INFINITY);
    assert_true(version_changed(model));
    model->input_size *= 2;
    assert_true(version_changed(model));
    model_free(model);
}

static void expect_damage_refused(const char *path, Random *random, size_t begin, size_t end)
{
    size_t offset = begin + random_below(random, (int)(end - begin));
    uint8_t mask = 1 << random_below(random, 8);
    scratch_file_flip(path, offset, mask);
    Error error;
    if (weight_file_load(path, &error))
        fail_msg("the file loads with mask %d flipped at byte %zu", mask, offset);
    assert_non_null(strstr(error.message, path));
    scratch_file_flip(path, offset, mask);
}

static void test_no_damage_passes(void **path)
{
    Model *model = sample_model();
    model_set_storage(model, STORAGE_INT8);
    assert_true(weight_file_save(model, *path, &(Error){0}));
    model_free(model);
    Buffer contents = scratch_file_read(*path);
    uint64_t header_size;
    memcpy(&header_size, contents.data, sizeof header_size);
    size_t data_start = sizeof header_size + header_size;
    size_t metadata_end = (uint8_t *)memmem(contents.data, data_start, "dtype", 5) - contents.data;

    Random random = {11};
    for (int trial = 0; trial < 200; trial++)
        expect_damage_refused(*path, &random, 0, metadata_end);
    for (int trial = 0; trial < 50; trial++)
        expect_damage_refused(*path, &random, metadata_end, data_start);
    for (int trial = 0; trial < 20; trial++)
        expect_damage_refused(*path, &random, data_start, contents.size);

    model = weight_file_load(*path, &(Error){0});
    assert_non_null(model);
    model_free(model);
    buffer_free(&contents);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_SCRATCH_FILE(test_round_trip),
        TEST_WITH_SCRATCH_FILE(test_round_trip_in_int8),
        TEST_WITH_SCRATCH_FILE(test_rounding_hides_no_nan),
        TEST_WITH_SCRATCH_FILE(test_what_is_unknown_stays_unknown),
        TEST_WITH_SCRATCH_FILE(test_provenance_must_be_an_object),
        cmocka_unit_test(test_the_version_follows_the_answers),
        TEST_WITH_SCRATCH_FILE(test_no_damage_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
