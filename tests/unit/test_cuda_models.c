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

enum {
    INPUT_SIZE = 64
};

static int count_faults(int check(ModelCase, const Twins *), int batch, StandInCard card,
                        Precision precision)
{
    Twins twins = stand_in_twins(card, precision);
    int faults = 0;
    for (const Architecture *const *architecture = architectures; *architecture; architecture++)
        faults += check((ModelCase){*architecture, INPUT_SIZE, batch}, &twins);
    return faults;
}

static void inference_matches_the_cpu(void **unused)
{
    (void)unused;
    for (int batch = 1; batch <= 3; batch += 2) {
        assert_int_equal(count_faults(count_wrong_inferences, batch, WITH_BF16, PRECISION_FP32), 0);
        assert_int_equal(count_faults(count_wrong_inferences, batch, WITH_BF16, PRECISION_BF16), 0);
        assert_int_equal(count_faults(count_wrong_inferences, batch, WITH_FP16, PRECISION_BF16), 0);
    }
}

static void training_matches_the_cpu_in_fp32(void **unused)
{
    (void)unused;
    assert_int_equal(count_faults(count_wrong_steps, 3, WITH_BF16, PRECISION_FP32), 0);
}

static void training_matches_the_cpu_in_bf16(void **unused)
{
    (void)unused;
    assert_int_equal(count_faults(count_wrong_steps, 3, WITH_BF16, PRECISION_BF16), 0);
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

/* Each costs a card about as much as a small layer's work. A pass that no longer finds its pattern
 * leaves the results as they were, and shows only here. */
static void polyp_fast_takes_few_launches(void **trace)
{
    setenv("STAND_IN_TRACE", *trace, true);
    setenv("STAND_IN_IDLE", "1", true);
    Device card = stand_in_twins(WITH_BF16, PRECISION_BF16).first;
    const Architecture *architecture = architecture_find("polyp-fast", &(Error){0});
    Model *model = model_create(architecture, architecture->input_size, 1);

    Plan *plan = model_compile(model, 1, &card);
    Workspace *workspace = workspace_create(plan);
    workspace_run(workspace);
    workspace_free(workspace);
    plan_free(plan);
    long of_inference = count_launches(*trace);

    Step *step = step_create(model, &(StepOptions){8, .trunk_rate = 1, .clip_norm = 1}, &card);
    step_run(step, (StepSchedule){.number = 1});
    step_free(step);
    long of_training = count_launches(*trace);

    model_free(model);
    unsetenv("STAND_IN_IDLE");
    unsetenv("STAND_IN_TRACE");
    assert_in_range(of_inference, 1, 200);
    assert_in_range(of_training, 1, 1450);
}

int main(void)
{
    if (!stand_in_prepare("cuda models"))
        return 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inference_matches_the_cpu),
        cmocka_unit_test(training_matches_the_cpu_in_fp32),
        cmocka_unit_test(training_matches_the_cpu_in_bf16),
        TEST_WITH_SCRATCH_FILE(polyp_fast_takes_few_launches),
    };
    return cmocka_run_group_tests_name("cuda models", tests, NULL, NULL);
}
