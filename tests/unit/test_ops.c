/* Holds every case of op_cases.c to two standards. Gradient rules must match finite differences of
 * the op's reference. Compiled plans, forward and backward, must match the references at every
 * instruction level and precision, and give the same bits on any number of threads. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/random.h"
#include "inference/cpu/cpu.h"
#include "tests/unit/interpreter.h"
#include "tests/unit/op_cases.h"

extern const KernelSet kernel_set_wide;

static const double KERNEL_TOLERANCE = 2e-5;
static const double GRADIENT_TOLERANCE = 2e-3;
static const float DIFFERENCE_STEP = 0x1p-8f;

enum {
    PROBES = 2, /* elements of each input whose gradient is checked */
    THREADS = 3,
};

/* The surroundings that decide which form of a kernel runs. */
typedef enum {
    ALONE,     /* the op and its gradients */
    FUSED,     /* each of them followed by an addition, and the op by a ReLU too */
    INFERENCE, /* no gradients, and every input but the first is constant */
    SETTINGS,
} Setting;

static const char *const setting_names[SETTINGS] = {"alone", "fused", "inference"};
static const char *const input_names[CASE_INPUTS] = {"x0", "x1", "x2", "x3"};
static const char *const gradient_names[CASE_INPUTS] = {"dx0", "dx1", "dx2", "dx3"};

static float draw(Random *random, Domain domain)
{
    float size = random_uniform(random, 0.1f, 1);
    float sign = domain == POSITIVE || random_chance(random, 0.5f) ? 1 : -1;
    if (domain == TIED)
        return roundf(2 * size * sign);
    return size * sign * (domain == WIDE ? 30 : 1);
}

/* The same values for the same name, whichever graph the node is in. */
static void fill(void *values, const Node *node, Domain domain)
{
    Random random = {0};
    for (const char *letter = node->name; *letter; letter++)
        random.state = random_derive(random.state, *letter);
    for (size_t i = 0; i < shape_size(node->shape); i++) {
        if (node->type == TYPE_BYTE)
            ((uint8_t *)values)[i] = (uint8_t)random_next(&random);
        else
            ((float *)values)[i] = draw(&random, domain);
    }
}

static Node *add_operand(Graph *graph, State *state, const OpCase *test, int k, Setting setting)
{
    const char *name = input_names[k];
    Shape shape = test->shapes[k];
    Node *node;
    if (k == 0 && test->writes_state) {
        Tensor *tensor = state_find(state, name);
        node = graph_state(graph, tensor ? tensor : state_add(state, name, shape, ROLE_WEIGHT));
    } else if (k > 0 && setting == INFERENCE) {
        node = node_name(graph_constant(graph, shape, NULL), name);
    } else {
        return graph_input(graph, name, shape, test->domain == BYTES ? TYPE_BYTE : TYPE_FLOAT);
    }
    fill(node->values, node, test->domain);
    return node;
}

/* The addend is computed, not an input, so that the result may overwrite it. */
static Node *add_something(Node *node, const char *name)
{
    char *addend_name = xasprintf("added to %s", name);
    Node *addend = graph_input(node->graph, addend_name, node->shape, TYPE_FLOAT);
    free(addend_name);
    return op_add(node, op_affine(addend, 0.5f, 0));
}

/* The gradients are those of sum(y dy), where dy is an input. */
static void add_gradients(Node *y, Node *const in[], size_t count, Setting setting)
{
    Graph *graph = y->graph;
    Node *dy = graph_input(graph, "dy", y->shape, TYPE_FLOAT), *gradients[CASE_INPUTS];
    graph_differentiate(op_sum_products(y, dy, (Shape){1, 1, 1, 1}), in, count, gradients);
    for (size_t k = 0; k < count; k++) {
        const char *name = gradient_names[k];
        if (gradients[k])
            graph_output(graph, name,
                         setting == FUSED ? add_something(gradients[k], name) : gradients[k]);
    }
}

static Graph *build_case(const OpCase *test, Setting setting, State *state)
{
    Graph *graph = graph_create();
    Node *in[CASE_INPUTS] = {0};
    int count = 0;
    for (; count < CASE_INPUTS && test->shapes[count].n; count++)
        in[count] = add_operand(graph, state, test, count, setting);

    Node *y = test->build(test, in);
    if (setting != INFERENCE)
        add_gradients(y, in, count, setting);
    graph_output(graph, "y", setting == FUSED ? op_relu(add_something(y, "y")) : y);
    return graph;
}

static Interpreter interpret(const OpCase *test, Setting setting, Precision precision, State *state)
{
    Interpreter interpreter = interpreter_create(build_case(test, setting, state));
    graph_set_precision(interpreter.graph, precision);
    for (size_t i = 0; i < interpreter.graph->count; i++) {
        const Node *node = interpreter.graph->nodes[i];
        if (node->op == &input_op)
            fill(interpreter.values[i], node, test->domain);
    }
    interpreter_run(&interpreter);
    return interpreter;
}

/* Returns all the outputs, one after another. */
static float *run_plan(const OpCase *test, Setting setting, const Device *device, size_t *count)
{
    State state = {0};
    Graph *graph = build_case(test, setting, &state);
    Plan *plan = plan_compile(graph, device);
    Workspace *workspace = workspace_create(plan);
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        if (node->op == &input_op)
            fill(workspace_input(workspace, node->name), node, test->domain);
    }
    if (!test->writes_state) /* a second run must not see what the first left behind */
        workspace_run(workspace);
    workspace_run(workspace);

    float *outputs = NULL;
    *count = 0;
    for (const Output *out = graph->outputs; out < graph->outputs + graph->output_count; out++) {
        size_t size = shape_size(out->node->shape);
        outputs = xreallocarray(outputs, *count + size, sizeof *outputs);
        memcpy(outputs + *count, workspace_output(workspace, out->name), size * sizeof *outputs);
        *count += size;
    }
    workspace_free(workspace);
    plan_free(plan);
    state_free(&state);
    return outputs;
}

static int count_faults(const OpCase *test, Setting setting, Device device,
                        const Interpreter *expected)
{
    char *label = xasprintf("%s (%s, %s, %s)", test->name, setting_names[setting],
                            device_kernels(&device), precision_names[device.precision]);
    size_t count;
    float *alone = run_plan(test, setting, &device, &count);
    device.threads = THREADS;
    float *shared = run_plan(test, setting, &device, &count);

    int faults = 0;
    if (memcmp(alone, shared, count * sizeof *alone) != 0) {
        print_error("%s: the result depends on the number of threads\n", label);
        faults++;
    }
    const float *actual = alone;
    for (size_t i = 0; i < expected->graph->output_count; i++) {
        Output output = expected->graph->outputs[i];
        size_t size = shape_size(output.node->shape);
        double error = relative_error(actual, expected->values[output.node->index], size);
        if (error > KERNEL_TOLERANCE) {
            print_error("%s: %s is off by %g\n", label, output.name, error);
            faults++;
        }
        actual += size;
    }
    free(alone);
    free(shared);
    free(label);
    return faults;
}

static bool is_rounded(const Graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i]->bf16)
            return true;
    }
    return false;
}

static int count_faults_at_every_level(const OpCase *test, Setting setting, Precision precision)
{
    CpuLevel levels[MAX_CPU_LEVELS + 1] = {{&kernel_set_wide}};
    size_t level_count = 1 + cpu_levels(levels + 1);

    State state = {0};
    Interpreter expected = interpret(test, setting, precision, &state);
    int faults = 0;
    for (size_t i = 0; i < level_count; i++) {
        if (!levels[i].missing && (precision == PRECISION_FP32 || is_rounded(expected.graph)))
            faults +=
                count_faults(test, setting, (Device){levels[i].kernels, precision, 1}, &expected);
    }
    interpreter_free(&expected);
    state_free(&state);
    return faults;
}

static void kernels_match_references(void **unused)
{
    (void)unused;
    int faults = 0;
    for (const OpCase *test = op_cases; test->name; test++) {
        for (Setting setting = 0; setting < SETTINGS; setting++) {
            faults += count_faults_at_every_level(test, setting, PRECISION_FP32);
            faults += count_faults_at_every_level(test, setting, PRECISION_BF16);
        }
    }
    assert_int_equal(faults, 0);
}

/* sum(y dy), with one element of one input moved. */
static double moved_loss(const Interpreter *forward, const float *dy, float *element, float by)
{
    float original = *element;
    *element += by;
    interpreter_run(forward);
    *element = original;

    const float *y = interpreter_values(forward, "y");
    double loss = 0;
    for (size_t i = 0; i < shape_size(graph_find(forward->graph, "y")->shape); i++)
        loss += (double)y[i] * dy[i];
    return loss;
}

/* The slope lies between the two one-sided differences, even where a step crosses a kink. */
static bool matches_differences(const Interpreter *forward, const float *dy, float *element,
                                float slope)
{
    double here = moved_loss(forward, dy, element, 0);
    double above = (moved_loss(forward, dy, element, DIFFERENCE_STEP) - here) / DIFFERENCE_STEP;
    double below = (here - moved_loss(forward, dy, element, -DIFFERENCE_STEP)) / DIFFERENCE_STEP;
    double slack = GRADIENT_TOLERANCE * (1 + fabsf(slope));
    return slope >= fmin(above, below) - slack && slope <= fmax(above, below) + slack;
}

static int count_wrong_gradients(const OpCase *test)
{
    State state = {0};
    Interpreter both = interpret(test, ALONE, PRECISION_FP32, &state);
    Interpreter forward = interpret(test, INFERENCE, PRECISION_FP32, &state);
    Random random = {1};
    int faults = 0;
    for (int k = 0; k < CASE_INPUTS; k++) {
        const Node *gradient = graph_find(both.graph, gradient_names[k]);
        for (int probe = 0; gradient && probe < PROBES; probe++) {
            int i = random_below(&random, (int)shape_size(gradient->shape));
            if (!matches_differences(&forward, interpreter_values(&both, "dy"),
                                     interpreter_values(&forward, input_names[k]) + i,
                                     both.values[gradient->index][i])) {
                print_error("%s: %s is wrong at element %d\n", test->name, gradient_names[k], i);
                faults++;
            }
        }
    }
    interpreter_free(&both);
    interpreter_free(&forward);
    state_free(&state);
    return faults;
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

static bool case_uses(const OpCase *test, const Op *op)
{
    State state = {0};
    Graph *graph = build_case(test, ALONE, &state);
    graph_prune(graph);
    bool used = false;
    for (size_t i = 0; i < graph->count; i++)
        used |= graph->nodes[i]->op == op;
    graph_free(graph);
    state_free(&state);
    return used;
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
    assert_true(relative_error(with_nan, numbers, 2) > KERNEL_TOLERANCE);
    assert_true(relative_error(with_nan, with_nan, 2) > KERNEL_TOLERANCE);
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
