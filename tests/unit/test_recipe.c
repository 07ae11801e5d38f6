#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "training/schedule.h"

#define TEXT(literal)                                   \
    {                                                   \
        (const uint8_t *)(literal), sizeof(literal) - 1 \
    }

static void test_files_as_editors_save_them(void **state)
{
    (void)state;
    const Bytes spellings[] = {
        TEXT("batch = 12\nrate = 0.002\n"),
        TEXT("batch=12\nrate=2e-3"),
        TEXT("batch = '12'\nrate = \"0.002\" # quoted\nschedule = \"cosine\""),
        TEXT("\xef\xbb\xbf"
             "batch = 12\r\nrate = 0.002\r\n"),
        TEXT("batch = 12\rrate = 0.002\r"),
        TEXT("# M\xfcller's\n\n\tBatch\t=\t12.0  # a = b\n rate\xc2\xa0=\xc2\xa0.002 \n\n"),
        TEXT("\xff\xfe"
             "b\0a\0t\0c\0h\0=\0001\0002\0\r\0\n\0r\0a\0t\0e\0=\0002\0e\0-\0003\0"),
    };
    Recipe expected = recipe_default();
    expected.batch = 12;
    expected.rate = 0.002;
    json_auto_t *expected_values = recipe_to_json(&expected);

    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        Recipe recipe = recipe_default();
        Error error;
        assert_true(recipe_parse(spellings[i], &recipe, &error));
        json_auto_t *values = recipe_to_json(&recipe);
        assert_true(json_equal(values, expected_values));
    }
}

static void test_mistakes_name_their_line(void **state)
{
    (void)state;
    const struct {
        Bytes text;
        const char *message;
    } cases[] = {
        {TEXT("\r\nepoch = 3"), "line 2: unknown key 'epoch'"},
        {TEXT("rate = 1\n#\nRATE = 1"), "line 3: rate was already set on line 1"},
        {TEXT("rate = 0,002"), "line 1: rate must be a number from 1e-08 to 1, not '0,002'"},
        {TEXT("rate = nan"), "line 1: rate must be a number"},
        {TEXT("warm_up ="), "line 1: warm_up must be a number"},
        {TEXT("warm_up = 5%"), "line 1: warm_up must be a number from 0 to 1"},
        {TEXT("batch = 2.5"), "line 1: batch must be a whole number from 2 to 256"},
        {TEXT("batch = 1e99"), "line 1: batch must be a whole number"},
        {TEXT("batch = 4\0 8"), "line 1: batch must be a whole number"},
        {TEXT("schedule = step"), "line 1: schedule must be one of cosine, linear, constant"},
        {TEXT("epochs = 10\xc2\xb2"), "line 1: epochs must be a whole number"},
        {TEXT("batch = \"4"), "line 1: batch must be a whole number"},
        {TEXT("loss = bce + iou"), "loss must be one of structure, bce, dice"},
        {TEXT("loss = 0,4 bce"), "in a sum such as `0.4 bce + 0.6 dice`"},
        {TEXT("loss = bce +"), "loss must be one of"},
        {TEXT("loss ="), "loss must be one of"},
        {TEXT("loss = dice + 2 dice"), "dice must be in the loss once"},
        {TEXT("loss = -1 dice"), "with a weight above 0"},
        {TEXT("min_rate = 0.1"), "min_rate (0.1) must not be above rate"},
        {TEXT(""), "the recipe is empty"},
        {TEXT("\xef\xbb\xbf \r\n"), "the recipe is empty"},
        {TEXT("batch: 4"), "line 1: expected `key = value`"},
        {TEXT("batch = 4\ndepth_places = 4"), "depth_places (4) must be less than batch (4)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Recipe recipe = recipe_default();
        Error error;
        assert_false(recipe_parse(cases[i].text, &recipe, &error));
        assert_int_equal(error.kind, ERROR_USAGE);
        if (!strstr(error.message, cases[i].message))
            fail_msg("expected \"%s\", got \"%s\"", cases[i].message, error.message);
    }
}

static void test_defaults_are_within_their_bounds(void **state)
{
    (void)state;
    Recipe defaults = recipe_default(), recipe = defaults;
    json_auto_t *values = recipe_to_json(&defaults);
    Buffer text = {0};
    const char *key;
    json_t *value;
    json_object_foreach(values, key, value)
    {
        if (json_is_string(value))
            buffer_printf(&text, "%s = %s\n", key, json_string_value(value));
        else
            buffer_printf(&text, "%s = %.17g\n", key, json_number_value(value));
    }
    Error error;
    assert_true(recipe_parse(buffer_bytes(&text), &recipe, &error));
    buffer_free(&text);
}

static void test_schedules(void **state)
{
    (void)state;
    const struct {
        ScheduleKind kind;
        int step;
        float rate;
    } cases[] = {
        {SCHEDULE_COSINE, 1, 0.05f},    {SCHEDULE_COSINE, 20, 1},
        {SCHEDULE_COSINE, 41, 0.8536f}, {SCHEDULE_COSINE, 100, 0.0004f},
        {SCHEDULE_LINEAR, 41, 0.75f},   {SCHEDULE_CONSTANT, 10, 0.5f},
        {SCHEDULE_CONSTANT, 100, 1},
    };
    Recipe recipe = {.rate = 1, .warm_up = 0.2, .average = 0.05};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        recipe.schedule = cases[i].kind;
        assert_float_equal(schedule_at(&recipe, cases[i].step, 100, 0).rate, cases[i].rate, 1e-4);
    }

    assert_float_equal(schedule_at(&recipe, 1, 1000, 0).average_share, 1, 0);
    assert_float_equal(schedule_at(&recipe, 100, 1000, 0).average_share, 0.1, 1e-6);
    assert_float_equal(schedule_at(&recipe, 900, 1000, 0).average_share, 0.02, 1e-6);
    recipe.average = recipe.warm_up = 0;
    assert_float_equal(schedule_at(&recipe, 900, 1000, 0).average_share, 1, 0);
    assert_float_equal(schedule_at(&recipe, 1, 1, 0).rate, 1, 0);
}

static void test_losses_as_they_are_typed(void **state)
{
    (void)state;
    const Bytes spellings[] = {TEXT("loss = 0.4 bce + 0.6 dice"), TEXT("loss='.6*Dice+0.4 * BCE'")};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        Recipe recipe = recipe_default();
        assert_true(recipe_parse(spellings[i], &recipe, &(Error){0}));
        json_auto_t *values = recipe_to_json(&recipe);
        assert_string_equal(json_string_value(json_object_get(values, "loss")),
                            "0.4 bce + 0.6 dice");
    }
}

static Recipe shipped_recipe(const char *path)
{
    Recipe recipe = recipe_default();
    assert_true(recipe_read(path, &recipe, &(Error){0}));
    return recipe;
}

static void assert_rate(const Recipe *recipe, int epoch, int cuts, double expected)
{
    const int steps = 7; /* an epoch */
    double rate = schedule_at(recipe, epoch * steps, recipe->epochs * steps, cuts).rate;
    assert_true(fabs(rate / expected - 1) < 1e-4);
}

static void test_the_gpm_papers_rate_falls_and_climbs(void **state)
{
    (void)state;
    Recipe recipe = shipped_recipe("studies/gpm-paper.recipe");
    assert_rate(&recipe, 1, 0, 1e-3);
    assert_rate(&recipe, 26, 0, 5.05e-4);
    assert_rate(&recipe, 51, 0, 1e-5);
    assert_rate(&recipe, 101, 3, 1e-3);
    assert_rate(&recipe, 350, 0, 1.09768e-5);
}

/* PyTorch cuts the rate at the sixth epoch without a gain, and then counts afresh. */
static void test_the_comparison_papers_plateau(void **state)
{
    (void)state;
    Recipe recipe = shipped_recipe("studies/comparison-paper.recipe");
    Plateau plateau = {0};
    for (int epoch = 1; epoch <= 32; epoch++) {
        plateau_note(&plateau, &recipe, epoch,
                     epoch == 1 || epoch == 7 || epoch == 15 || epoch == 22);
        assert_int_equal(plateau.cuts, (epoch >= 13) + (epoch >= 21) + (epoch >= 28));
        assert_int_equal(plateau.given_up, epoch == 32);
    }
    assert_rate(&recipe, 1, 0, 2e-5);
    assert_rate(&recipe, 5, 0, 1e-4);
    assert_rate(&recipe, 30, 2, 2.5e-5);
    assert_rate(&recipe, 90, 9, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_files_as_editors_save_them),
        cmocka_unit_test(test_mistakes_name_their_line),
        cmocka_unit_test(test_defaults_are_within_their_bounds),
        cmocka_unit_test(test_schedules),
        cmocka_unit_test(test_losses_as_they_are_typed),
        cmocka_unit_test(test_the_gpm_papers_rate_falls_and_climbs),
        cmocka_unit_test(test_the_comparison_papers_plateau),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
