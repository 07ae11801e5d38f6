/* Every architecture through the CUDA back end on stand-ins: results, and what a run launches. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "tests/unit/model_checks.h"
#include "tests/unit/scratch_file.h"
#include "tests/unit/stand_in.h"
#include "training/step.h"

/* A stand-in's time goes with the parameters, however small the input. `make gpu-check` takes the
 * larger models further, and op_cases.c holds their parts. */
enum {
    SMALL_MODEL = 4 * 1000 * 1000,
    POLYP_TOP_LAYER = 12,
};

static const Architecture *named(const char *name)
{
    return architecture_find(name, &(Error){0});
}

static int count_faults(int check(ModelCase, const Twins *), ModelCase test, StandInCard card,
                        Precision precision)
{
    Twins twins = stand_in_twins(card, precision);
    return check(test, &twins);
}

static void small_models_match_the_cpu(void **unused)
{
    (void)unused;
    int faults = 0;
    ModelCase *cases = small_model_cases(SMALL_MODEL, 2);
    for (const ModelCase *test = cases; test->architecture; test++) {
        faults += count_faults(count_wrong_inferences, *test, WITH_BF16, PRECISION_BF16);
        faults += count_faults(count_wrong_steps, *test, WITH_BF16, PRECISION_FP32);
    }
    free(cases);
    assert_int_equal(faults, 0);
}

static void polyp_fast_matches_it_in_the_other_precisions(void **unused)
{
    (void)unused;
    ModelCase one = small_model_case(named("polyp-fast"), 1);
    ModelCase three = small_model_case(one.architecture, 3);
    assert_int_equal(count_faults(count_wrong_inferences, one, WITH_BF16, PRECISION_FP32), 0);
    assert_int_equal(count_faults(count_wrong_inferences, one, WITH_FP16, PRECISION_BF16), 0);
    assert_int_equal(count_faults(count_wrong_steps, three, WITH_BF16, PRECISION_BF16), 0);
}

static void polyp_infers_in_fp16(void **unused)
{
    (void)unused;
    ModelCase test = small_model_case(named("polyp"), 1);
    assert_int_equal(count_faults(count_wrong_inferences, test, WITH_FP16, PRECISION_BF16), 0);
}

static void polyp_trains_in_bf16(void **unused)
{
    (void)unused;
    ModelCase test = small_model_case(named("polyp"), 3);
    test.frozen_layers = POLYP_TOP_LAYER;
    assert_int_equal(count_faults(count_wrong_steps, test, WITH_BF16, PRECISION_BF16), 0);
}

/* Launches, library calls and copies in the one replay that the trace holds. */
static long count_launches(const char *trace)
{
    Buffer line = scratch_file_read(trace);
    buffer_printf(&line, "\n");
    long launches = strtol(strchr((char *)line.data, ' '), NULL, 10);
    buffer_free(&line);
    scratch_file_write(trace, "", 0);
    return launches;
}

static void expect_launches(const char *trace, const char *name, long to_infer, long to_train)
{
    setenv("STAND_IN_TRACE", trace, true);
    setenv("STAND_IN_IDLE", "1", true);
    Device card = stand_in_twins(WITH_BF16, PRECISION_BF16).first;
    const Architecture *architecture = named(name);
    Model *model = model_create(architecture, architecture->input_size, 1);

    Plan *plan = model_compile(model, 1, &card);
    Workspace *workspace = workspace_create(plan);
    workspace_run(workspace);
    workspace_free(workspace);
    plan_free(plan);
    long of_inference = count_launches(trace);

    Step *step = step_create(model, &(StepOptions){8, .trunk_rate = 1, .clip_norm = 1}, &card);
    step_run(step, (StepSchedule){.number = 1});
    step_free(step);
    long of_training = count_launches(trace);

    model_free(model);
    unsetenv("STAND_IN_IDLE");
    unsetenv("STAND_IN_TRACE");
    assert_in_range(of_inference, 1, to_infer);
    assert_in_range(of_training, 1, to_train);
}

/* Each costs a card about as much as a small layer's work. A pass that no longer finds its pattern
 * leaves the results as they were, and shows only here. */
static void shipped_models_take_few_launches(void **trace)
{
    expect_launches(*trace, "polyp-fast", 200, 1360);
    expect_launches(*trace, "polyp", 285, 1740);
}

int main(void)
{
    if (!stand_in_prepare("cuda models"))
        return 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_models_match_the_cpu),
        cmocka_unit_test(polyp_fast_matches_it_in_the_other_precisions),
        cmocka_unit_test(polyp_infers_in_fp16),
        cmocka_unit_test(polyp_trains_in_bf16),
        TEST_WITH_SCRATCH_FILE(shipped_models_take_few_launches),
    };
    return cmocka_run_group_tests_name("cuda models", tests, NULL, NULL);
}
