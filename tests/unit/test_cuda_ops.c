/* Every case of op_cases.c through the CUDA back end on stand-ins, replayed and launched directly.
 * Since every op must have a case, an op without a CUDA kernel fails here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/random.h"
#include "inference/cuda/loader.h"
#include "inference/passes/passes.h"
#include "inference/plan.h"
#include "tests/unit/interpreter.h"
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
    static const char *const refusals[] = {"first-choices,attention", "products,fusions,backward",
                                           "products,convolutions,attention,backward"};
    int faults = 0;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        setenv("STAND_IN_REFUSE", refusals[i], true);
        faults += count_faults_on(WITH_BF16, PRECISION_FP32, ROUNDS_NOTHING, "in eights");
        faults += count_faults_on(WITH_BF16, PRECISION_BF16, ROUNDS_TENSORS, "in eights");
    }
    unsetenv("STAND_IN_REFUSE");
    assert_int_equal(faults, 0);
}

/* How far a card in 16 bits is from the references, for a function of x, which lies in -1..1. */
static double error_in_16_bits(Node *function(Node *x), Shape shape, StandInCard card)
{
    Graph *graphs[] = {graph_create(), graph_create()};
    for (size_t i = 0; i < COUNT_OF(graphs); i++)
        graph_output(graphs[i], "y", function(graph_input(graphs[i], "x", shape, TYPE_FLOAT)));
    Interpreter expected = interpreter_create(graphs[0]);
    Device device = stand_in_twins(card, PRECISION_BF16).second;
    Plan *plan = plan_compile(graphs[1], &device);
    Workspace *workspace = workspace_create(plan);

    float *x = interpreter_values(&expected, "x");
    Random random = {1};
    for (size_t i = 0; i < shape_size(shape); i++)
        x[i] = random_uniform(&random, -1, 1);
    memcpy(workspace_input(workspace, "x"), x, shape_size(shape) * sizeof *x);
    interpreter_run(&expected);
    workspace_run(workspace);
    double off =
        relative_error(workspace_output(workspace, "y"), interpreter_values(&expected, "y"),
                       shape_size(plan_shape(plan, "y")));
    workspace_free(workspace);
    plan_free(plan);
    interpreter_free(&expected);
    return off;
}

/* All that sets its channels apart is a thousandth of its size, which is beyond fp16's range. */
static Node *norm_of_a_huge_stream(Node *x)
{
    float ones[8 * 8];
    for (size_t i = 0; i < COUNT_OF(ones); i++)
        ones[i] = 1;
    Node *affine = graph_constant(x->graph, (Shape){1, 1, 2, 8}, ones);
    Node *weights = graph_constant(x->graph, (Shape){1, 1, 8, 8}, ones);
    Node *stream = op_affine(x, 100, 1e5f);
    stream = op_add(stream, op_convolution(op_layer_norm(stream, affine, 1), weights, NULL, 1, 0));
    Node *patches = op_regrid(op_crop(stream, (Shape){.w = 1}, (Shape){1, 1, 4, 8}), 2, 2);
    return op_layer_norm(patches, affine, 1);
}

static void a_residual_stream_keeps_its_range_and_its_digits(void **unused)
{
    (void)unused;
    assert_true(error_in_16_bits(norm_of_a_huge_stream, (Shape){1, 1, 5, 8}, WITH_FP16) < 1e-3);
    assert_true(error_in_16_bits(norm_of_a_huge_stream, (Shape){1, 1, 5, 8}, WITH_BF16) < 1e-3);
}

static Node *attention_and_gradient(Node *x)
{
    Node *inner = op_affine(x, 2, 0), *y = op_attention(inner, NULL, 2), *gradient;
    graph_differentiate(op_sum_products(y, y, (Shape){1, 1, 1, 1}), &inner, 1, &gradient);
    graph_output(x->graph, "forward", op_affine(y, 1, 0));
    return op_affine(gradient, 0.5f, 0);
}

/* So many heads that cuDNN's gradient takes them in two turns. */
static void a_large_batch_of_attention_is_sliced(void **unused)
{
    (void)unused;
    Shape shape = {1028, 1, 3, 3 * 16};
    assert_true(error_in_16_bits(attention_and_gradient, shape, WITH_BF16) < 0.02);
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
        cmocka_unit_test(a_residual_stream_keeps_its_range_and_its_digits),
        cmocka_unit_test(a_large_batch_of_attention_is_sliced),
        cmocka_unit_test(the_libraries_and_the_card_describe_themselves),
    };
    return cmocka_run_group_tests_name("cuda ops", tests, NULL, NULL);
}
