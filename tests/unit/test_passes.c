/* test_ops.c shows that the passes keep each op's result. This shows that they do their work, hold
 * back where they must, and keep the result of whole graphs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/random.h"
#include "inference/cpu/cpu.h"
#include "inference/ops/ops.h"
#include "tests/unit/interpreter.h"

static const Shape MAP = {2, 5, 6, 8}, SCALAR = {1, 1, 1, 1};

static void draw(Random *random, float *values, size_t count, float low)
{
    for (size_t i = 0; i < count; i++)
        values[i] = random_uniform(random, low, 1);
}

static Node *random_constant(Graph *graph, Random *random, Shape shape, float low)
{
    Node *constant = graph_constant(graph, shape, NULL);
    draw(random, constant->values, shape_size(shape), low);
    return constant;
}

static Node *convolve(Node *x, Random *random)
{
    Node *weights = random_constant(x->graph, random, (Shape){3, 3, MAP.c, MAP.c}, -1);
    return op_convolution(x, op_affine(weights, 0.2f, 0), NULL, 1, 1);
}

static Node *normalize(Node *x, Random *random, bool relu)
{
    Node *affine = random_constant(x->graph, random, (Shape){1, 1, 2, MAP.c}, -1);
    Node *moments = random_constant(x->graph, random, (Shape){1, 1, 2, MAP.c}, 0.5f);
    return op_batch_norm(x, affine, moments, relu);
}

static size_t count_steps(const Graph *graph)
{
    size_t steps = 0;
    for (size_t i = 0; i < graph->count; i++)
        steps += !node_is_leaf(graph->nodes[i]);
    return steps;
}

static void a_residual_block_becomes_one_step(void **unused)
{
    (void)unused;
    Random random = {1};
    Graph *graph = graph_create();
    Node *x = graph_input(graph, "x", MAP, TYPE_FLOAT);
    graph_output(graph, "y", op_relu(op_add(x, normalize(convolve(x, &random), &random, false))));
    graph_fold(graph, node_evaluate);
    graph_fuse(graph);

    const Node *y = graph_find(graph, "y");
    assert_int_equal(count_steps(graph), 1);
    assert_true(y->op == &convolution_op && y->rectify && y->inputs[ADDEND] == x);
    graph_free(graph);
}

static void fusion_carries_no_reader_past_a_write(void **unused)
{
    (void)unused;
    State state = {0};
    Graph *graph = graph_create();
    Node *x = graph_input(graph, "x", MAP, TYPE_FLOAT);
    Node *weights = graph_state(graph, state_add(&state, "weights", MAP, ROLE_WEIGHT));
    Node *of_old_weights = op_multiply(x, weights);
    op_blend(weights, x, graph_scalar(graph, 1));
    graph_output(graph, "y", op_add(of_old_weights, x));
    graph_fuse(graph);

    assert_ptr_equal(graph_find(graph, "y")->op, &add_op);
    graph_free(graph);
    state_free(&state);
}

static void a_long_chain_needs_three_tensors(void **unused)
{
    (void)unused;
    Random random = {1};
    Graph *graph = graph_create();
    Node *x = graph_input(graph, "x", MAP, TYPE_FLOAT);
    for (int i = 0; i < 20; i++)
        x = op_sigmoid(convolve(x, &random));
    graph_output(graph, "y", x);
    graph_fold(graph, node_evaluate);

    Layout layout = graph_lay_out(graph);
    assert_in_range(layout.size, 3 * node_bytes(x), 4 * node_bytes(x) - 1);
    free(layout.offsets);
    graph_free(graph);
}

static void a_frozen_branch_gets_no_gradient(void **unused)
{
    (void)unused;
    Random random = {1};
    Graph *graph = graph_create();
    Node *frozen = convolve(graph_input(graph, "x", MAP, TYPE_FLOAT), &random);
    Node *variables[] = {graph_input(graph, "gain", SCALAR, TYPE_FLOAT),
                         graph_input(graph, "unused", SCALAR, TYPE_FLOAT)};
    Node *gradients[COUNT_OF(variables)];
    graph_differentiate(op_sum(op_multiply(frozen, variables[0]), SCALAR), variables,
                        COUNT_OF(variables), gradients);
    graph_output(graph, "gradient", gradients[0]);
    graph_prune(graph);

    assert_null(gradients[1]);
    assert_true(graph_multiply_adds(graph) == frozen->op->multiply_adds(frozen));
    graph_free(graph);
}

/* Nodes read earlier ones at random, so that some have many readers and some are outputs too. */
static Graph *random_graph(uint64_t seed)
{
    Random random = {seed};
    Graph *graph = graph_create();
    Node *nodes[16] = {graph_input(graph, "x", MAP, TYPE_FLOAT)};
    for (int i = 1; i < (int)COUNT_OF(nodes); i++) {
        Node *a = nodes[i - 1], *b = nodes[random_below(&random, i)];
        Node *choices[] = {
            convolve(a, &random), convolve(b, &random),
            op_add(a, b),         op_add(b, a),
            op_relu(a),           op_multiply(a, op_sigmoid(b)),
            op_box_blur(a, 1),    normalize(a, &random, random_chance(&random, 0.5f)),
        };
        nodes[i] = choices[random_below(&random, COUNT_OF(choices))];
    }
    graph_output(graph, "early", nodes[random_below(&random, COUNT_OF(nodes))]);
    graph_output(graph, "last", nodes[COUNT_OF(nodes) - 1]);
    return graph;
}

static void passes_keep_the_results_of_random_graphs(void **unused)
{
    (void)unused;
    Error error;
    Device device = {cpu_choose_kernels(&error), PRECISION_FP32, 1};
    for (uint64_t seed = 0; seed < 100; seed++) {
        Interpreter expected = interpreter_create(random_graph(seed));
        draw(&(Random){seed}, interpreter_values(&expected, "x"), shape_size(MAP), -1);
        interpreter_run(&expected);

        Plan *plan = plan_compile(random_graph(seed), &device);
        Workspace *workspace = workspace_create(plan);
        draw(&(Random){seed}, workspace_input(workspace, "x"), shape_size(MAP), -1);
        workspace_run(workspace);
        for (size_t i = 0; i < expected.graph->output_count; i++) {
            const char *name = expected.graph->outputs[i].name;
            if (relative_error(workspace_output(workspace, name),
                               interpreter_values(&expected, name), shape_size(MAP)) > 1e-4) {
                graph_dump(expected.graph, stderr);
                graph_dump(plan->graph, stderr);
                fail_msg("'%s' differs between the two graphs above", name);
            }
        }
        workspace_free(workspace);
        plan_free(plan);
        interpreter_free(&expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_residual_block_becomes_one_step),
        cmocka_unit_test(fusion_carries_no_reader_past_a_write),
        cmocka_unit_test(a_long_chain_needs_three_tensors),
        cmocka_unit_test(a_frozen_branch_gets_no_gradient),
        cmocka_unit_test(passes_keep_the_results_of_random_graphs),
    };
    return cmocka_run_group_tests_name("passes", tests, NULL, NULL);
}
