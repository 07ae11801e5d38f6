/* Every case of op_cases.c through the CUDA back end, replayed and launched directly. `make test`
 * points POLYPD_CUDA_LIBRARY at the stand-in build, where there is a toolkit to make one. Since
 * every op must have a case, an op without a CUDA kernel fails here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "inference/cuda/loader.h"
#include "tests/unit/op_checks.h"

enum {
    WITH_BF16,
    WITH_FP16,
};

/* Of the cases whose names start with the prefix. */
static int count_faults_on(int card, Precision precision, Rounding rounding, const char *prefix)
{
    Error error;
    const CudaPlugin *cuda = cuda_load(&error);
    const KernelSet *kernels = cuda ? cuda->open_card(card, &error) : NULL;
    if (!kernels)
        fail_msg("%s", error.message);

    Twins twins = {{kernels, precision, 1}, {kernels, precision, 1, .unrecorded = true}};
    int faults = 0;
    for (const OpCase *test = op_cases; test->name; test++) {
        if (strncmp(test->name, prefix, strlen(prefix)) == 0)
            faults += count_wrong_results(test, rounding, &twins, 1);
    }
    return faults;
}

static void kernels_match_references_in_fp32(void **unused)
{
    (void)unused;
    assert_int_equal(count_faults_on(WITH_BF16, PRECISION_FP32, ROUNDS_NOTHING, ""), 0);
}

static void kernels_match_references_in_bf16(void **unused)
{
    (void)unused;
    assert_int_equal(count_faults_on(WITH_BF16, PRECISION_BF16, ROUNDS_TENSORS, ""), 0);
}

static void kernels_match_references_in_fp16(void **unused)
{
    (void)unused;
    assert_int_equal(count_faults_on(WITH_FP16, PRECISION_BF16, ROUNDS_TENSORS, ""), 0);
}

static void what_a_library_refuses_is_done_another_way(void **unused)
{
    (void)unused;
    static const char *const refusals[] = {"first-choices", "products,fusions",
                                           "products,convolutions"};
    int faults = 0;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        setenv("STAND_IN_REFUSE", refusals[i], true);
        faults += count_faults_on(WITH_BF16, PRECISION_FP32, ROUNDS_NOTHING, "in eights");
        faults += count_faults_on(WITH_BF16, PRECISION_BF16, ROUNDS_TENSORS, "in eights");
    }
    unsetenv("STAND_IN_REFUSE");
    assert_int_equal(faults, 0);
}

int main(void)
{
    const char *stand_in = getenv("POLYPD_CUDA_LIBRARY");
    if (!stand_in || !*stand_in) {
        puts("cuda ops: skipped, since there is no CUDA toolkit");
        return 0;
    }
    setenv("STAND_IN_CARDS", "90,75", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_match_references_in_fp32),
        cmocka_unit_test(kernels_match_references_in_bf16),
        cmocka_unit_test(kernels_match_references_in_fp16),
        cmocka_unit_test(what_a_library_refuses_is_done_another_way),
    };
    return cmocka_run_group_tests_name("cuda ops", tests, NULL, NULL);
}
