/* Every case of op_cases.c through the CUDA back end on stand-ins, replayed and launched directly.
 * Since every op must have a case, an op without a CUDA kernel fails here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "inference/cuda/loader.h"
#include "inference/plan.h"
#include "tests/unit/stand_in.h"

/* Of the cases whose names start with the prefix. */
static int count_faults_on(StandInCard card, Precision precision, Rounding rounding,
                           const char *prefix)
{
    Twins twins = stand_in_twins(card, precision);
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

/* Writes share a launch, whose blocks run in any order. The last here reads what the first wrote,
 * across one of another size. */
static void writes_keep_their_order(void **unused)
{
    (void)unused;
    const Shape shape = {1, 1, 1, 5}, other = {1, 1, 1, 1};
    State state = {0};
    Tensor *first = state_add(&state, "first", shape, ROLE_WEIGHT);
    Tensor *between = state_add(&state, "between", other, ROLE_WEIGHT);
    Tensor *last = state_add(&state, "last", shape, ROLE_WEIGHT);
    Graph *graph = graph_create();
    Node *half = graph_scalar(graph, 0.5f);
    Node *target = graph_constant(graph, shape, (float[]){8, 8, 8, 8, 8});
    Node *written = op_blend(graph_state(graph, first), target, half);
    graph_output(graph, "between", op_blend(graph_state(graph, between), half, half));
    op_blend(graph_state(graph, last), written, half);

    Device card = stand_in_twins(WITH_BF16, PRECISION_FP32).first;
    Plan *plan = plan_compile(graph, &card);
    Workspace *workspace = workspace_create(plan);
    workspace_run(workspace);
    workspace_run(workspace);
    plan_store_state(plan);
    assert_true(first->values[4] == 6 && last->values[4] == 4);
    workspace_free(workspace);
    plan_free(plan);
    state_free(&state);
}

static void the_libraries_and_the_card_describe_themselves(void **unused)
{
    (void)unused;
    Error error;
    CudaVersions versions;
    const CudaPlugin *cuda = cuda_load(&error);
    assert_true(cuda->read_versions(&versions, &error));
    assert_memory_equal(versions.runtime, "13.", 3);
    assert_memory_equal(versions.cudnn, "9.", 2);

    char *json = cuda->describe_card(WITH_FP16, &error);
    assert_string_equal(json, "{\"deviceVer\":750,\"deviceName\":\"stand-in\"}");
    free(json);
}

int main(void)
{
    if (!stand_in_prepare("cuda ops"))
        return 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_match_references_in_fp32),
        cmocka_unit_test(kernels_match_references_in_bf16),
        cmocka_unit_test(kernels_match_references_in_fp16),
        cmocka_unit_test(writes_keep_their_order),
        cmocka_unit_test(what_a_library_refuses_is_done_another_way),
        cmocka_unit_test(the_libraries_and_the_card_describe_themselves),
    };
    return cmocka_run_group_tests_name("cuda ops", tests, NULL, NULL);
}
