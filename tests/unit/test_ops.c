/* Every case of op_cases.c, at every instruction level and precision, on one thread and several. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "inference/cpu/cpu.h"
#include "tests/unit/interpreter.h"
#include "tests/unit/op_checks.h"

extern const KernelSet kernel_set_wide;

enum {
    THREADS = 3
};

static int count_faults_at_every_level(Precision precision, Rounding rounding)
{
    CpuLevel levels[MAX_CPU_LEVELS + 1] = {{&kernel_set_wide}};
    Twins devices[COUNT_OF(levels)];
    size_t count = 0;
    for (size_t i = 0, level_count = 1 + cpu_levels(levels + 1); i < level_count; i++) {
        const KernelSet *kernels = levels[i].kernels;
        bool differs_only_in_int8 =
            count > 0 && kernels->kernels == devices[count - 1].first.kernels->kernels;
        if (!levels[i].missing && (precision == PRECISION_INT8 || !differs_only_in_int8))
            devices[count++] = (Twins){{kernels, precision, 1}, {kernels, precision, THREADS}};
    }
    int faults = 0, cases = 0;
    for (const OpCase *test = op_cases; test->name; test++) {
        if (precision == PRECISION_INT8 && !case_runs_in_int8(test))
            continue;
        faults += count_wrong_results(test, rounding, devices, count);
        cases++;
    }
    assert_true(cases > 0);
    return faults;
}

static void kernels_match_references(void **unused)
{
    (void)unused;
    assert_int_equal(count_faults_at_every_level(PRECISION_FP32, ROUNDS_NOTHING), 0);
    assert_int_equal(count_faults_at_every_level(PRECISION_BF16, ROUNDS_FACTORS), 0);
    assert_int_equal(count_faults_at_every_level(PRECISION_INT8, ROUNDS_TO_INT8), 0);
}

static void gradients_match_finite_differences(void **unused)
{
    (void)unused;
    int faults = 0;
    for (const OpCase *test = op_cases; test->name; test++) {
        if (test->domain != TIED)
            faults += count_wrong_gradients(test);
    }
    assert_int_equal(faults, 0);
}

static void every_op_has_a_case(void **unused)
{
    (void)unused;
    for (const Op *const *op = all_ops; *op; op++) {
        const OpCase *test = op_cases;
        while (test->name && !case_uses(test, *op))
            test++;
        if (!test->name)
            fail_msg("no case runs %s", (*op)->name);
    }
}

static void a_nan_fails(void **unused)
{
    (void)unused;
    const float numbers[] = {1, 2}, with_nan[] = {1, NAN};
    assert_true(isinf(relative_error(with_nan, numbers, 2)));
    assert_true(isinf(relative_error(with_nan, with_nan, 2)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_has_a_case),
        cmocka_unit_test(a_nan_fails),
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(kernels_match_references),
    };
    return cmocka_run_group_tests_name("ops", tests, NULL, NULL);
}
