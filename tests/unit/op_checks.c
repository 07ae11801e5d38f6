#include "tests/unit/op_checks.h"

#include <math.h>
#include <string.h>

#include "base/random.h"
#include "inference/backend.h"
#include "tests/unit/interpreter.h"

static const double KERNEL_TOLERANCE = 2e-5, ROUGH_GELU_TOLERANCE = 1e-4;
static const double ROUNDED_TOLERANCE = 1.5e-2;
static const double GRADIENT_TOLERANCE = 2e-3;
static const float DIFFERENCE_STEP = 0x1p-8f;

enum {
    PROBES = 2, /* elements of each input whose gradient is checked */
};

/* The surroundings that decide which form of a kernel runs. */
typedef enum {
    ALONE,     /* the op and its gradients */
    FUSED,     /* each of them followed by an addition, and the op by a ReLU too */
    INNER,     /* other ops on every side, so that a back end is free to choose the types */
    INFERENCE, /* no gradients, and every input but the first is constant */
    SETTINGS,
} Setting;

static const char *const setting_names[SETTINGS] = {"alone", "fused", "inner", "inference"};
static const char *const input_names[CASE_INPUTS] = {"x0", "x1", "x2", "x3"};
static const char *const gradient_names[CASE_INPUTS] = {"dx0", "dx1", "dx2", "dx3"};

/* One case, in one setting. */
typedef struct {
    const OpCase *test;
    Setting setting;
    Rounding rounding;
} Trial;

static float draw(Random *random, Domain domain)
{
    float size = random_uniform(random, 0.1f, 1);
    float sign = domain == POSITIVE || random_chance(random, 0.5f) ? 1 : -1;
    if (domain == TIED)
        return roundf(2 * size * sign);
    return size * sign * (domain == WIDE ? 30 : 1);
}

/* The same values for the same name, whichever graph the node is in. Where tensors are rounded,
 * they get values that survive it; otherwise two could tie, or one cross a kink, on one side only.
 */
static void fill(void *values, const Node *node, Trial trial)
{
    Random random = {0};
    for (const char *letter = node->name; *letter; letter++)
        random.state = random_derive(random.state, *letter);
    for (size_t i = 0; i < shape_size(node->shape); i++) {
        if (node->type == TYPE_BYTE) {
            ((uint8_t *)values)[i] = (uint8_t)random_next(&random);
            continue;
        }
        float value = draw(&random, trial.test->domain),
              grain = trial.test->domain == WIDE ? 8 : 256;
        ((float *)values)[i] =
            trial.rounding == ROUNDS_TENSORS ? roundf(value * grain) / grain : value;
    }
}

static Node *pass_on(Node *node, Trial trial)
{
    bool passes = trial.setting == INNER && node->type == TYPE_FLOAT && node->op != &state_op;
    return passes ? op_affine(op_affine(node, 2, 0), 0.5f, 0) : node;
}

static Node *add_operand(Graph *graph, State *state, Trial trial, int k)
{
    const OpCase *test = trial.test;
    const char *name = input_names[k];
    Shape shape = test->shapes[k];
    Node *node;
    if (k == 0 && test->writes_state) {
        Tensor *tensor = state_find(state, name);
        node = graph_state(graph, tensor ? tensor : state_add(state, name, shape, ROLE_WEIGHT));
    } else if (k > 0 && trial.setting == INFERENCE) {
        node = node_name(graph_constant(graph, shape, NULL), name);
    } else {
        return graph_input(graph, name, shape, test->domain == BYTES ? TYPE_BYTE : TYPE_FLOAT);
    }
    fill(node->values, node, trial);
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
static void add_gradients(Node *y, Node *const in[], size_t count, Trial trial)
{
    Graph *graph = y->graph;
    Node *dy = graph_input(graph, "dy", y->shape, TYPE_FLOAT), *gradients[CASE_INPUTS];
    graph_differentiate(op_sum_products(y, pass_on(dy, trial), (Shape){1, 1, 1, 1}), in, count,
                        gradients);
    for (size_t k = 0; k < count; k++) {
        const char *name = gradient_names[k];
        if (gradients[k])
            graph_output(graph, name,
                         trial.setting == FUSED ? add_something(gradients[k], name)
                                                : pass_on(gradients[k], trial));
    }
}

static Graph *build_case(Trial trial, State *state)
{
    const OpCase *test = trial.test;
    Graph *graph = graph_create();
    Node *in[CASE_INPUTS] = {0};
    int count = 0;
    for (; count < CASE_INPUTS && test->shapes[count].n; count++)
        in[count] = pass_on(add_operand(graph, state, trial, count), trial);

    Node *y = test->build(test, in);
    if (trial.setting != INFERENCE)
        add_gradients(y, in, count, trial);
    graph_output(graph, "y",
                 trial.setting == FUSED ? op_relu(add_something(y, "y")) : pass_on(y, trial));
    return graph;
}

static Interpreter interpret(Trial trial, State *state)
{
    Interpreter interpreter = interpreter_create(build_case(trial, state));
    if (trial.rounding == ROUNDS_FACTORS)
        graph_use_bf16(interpreter.graph);
    if (trial.rounding == ROUNDS_TO_INT8)
        graph_use_int8(interpreter.graph);
    for (size_t i = 0; i < interpreter.graph->count; i++) {
        const Node *node = interpreter.graph->nodes[i];
        if (node->op == &input_op)
            fill(interpreter.values[i], node, trial);
    }
    interpreter_run(&interpreter);
    return interpreter;
}

/* Returns all the outputs, one after another. */
static float *run_plan(Trial trial, const Device *device, int runs, size_t *count)
{
    State state = {0};
    Graph *graph = build_case(trial, &state);
    Plan *plan = plan_compile(graph, device);
    Workspace *workspace = workspace_create(plan);
    for (size_t i = 0; i < graph->count; i++) {
        const Node *node = graph->nodes[i];
        if (node->op == &input_op)
            fill(workspace_input(workspace, node->name), node, trial);
    }
    for (int run = 0; run < runs; run++)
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

/* Attention rounds what it has worked out on the way, which no reference can follow exactly. */
static double tolerance(Trial trial)
{
    bool rounds_inside = trial.rounding == ROUNDS_FACTORS && case_uses(trial.test, &attention_op);
    if (rounds_inside || trial.rounding == ROUNDS_TENSORS)
        return ROUNDED_TOLERANCE;
    bool rough = trial.rounding != ROUNDS_NOTHING && case_uses(trial.test, &gelu_op);
    return rough ? ROUGH_GELU_TOLERANCE : KERNEL_TOLERANCE;
}

static int count_faults(Trial trial, const Twins *twins, const Interpreter *expected)
{
    const Device *device = &twins->first;
    char *label = xasprintf("%s (%s, %s, %s)", trial.test->name, setting_names[trial.setting],
                            device_kernels(device), precision_names[device->precision]);
    size_t count;
    /* One twin runs twice, and must not see what its first run left behind. */
    float *first = run_plan(trial, device, 1, &count);
    float *second = run_plan(trial, &twins->second, trial.test->writes_state ? 1 : 2, &count);

    int faults = 0;
    Error error;
    if (!device_check(device, &error)) {
        fprintf(stderr, "%s: %s\n", label, error.message);
        faults++;
    } else if (memcmp(first, second, count * sizeof *first) != 0) {
        fprintf(stderr, "%s: the twins' results differ\n", label);
        faults++;
    }
    const float *actual = first;
    for (size_t i = 0; i < expected->graph->output_count; i++) {
        Output output = expected->graph->outputs[i];
        size_t size = shape_size(output.node->shape);
        double off = relative_error(actual, expected->values[output.node->index], size);
        if (off > tolerance(trial)) {
            fprintf(stderr, "%s: %s is off by %g\n", label, output.name, off);
            faults++;
        }
        actual += size;
    }
    free(first);
    free(second);
    free(label);
    return faults;
}

int count_wrong_results(const OpCase *test, Rounding rounding, const Twins devices[], size_t count)
{
    int faults = 0;
    Setting first = rounding == ROUNDS_TO_INT8 ? INFERENCE : ALONE;
    for (Trial trial = {test, first, rounding}; trial.setting < SETTINGS; trial.setting++) {
        State state = {0};
        Interpreter expected = interpret(trial, &state);
        for (size_t i = 0; i < count; i++)
            faults += count_faults(trial, &devices[i], &expected);
        interpreter_free(&expected);
        state_free(&state);
    }
    return faults;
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

int count_wrong_gradients(const OpCase *test)
{
    State state = {0};
    Interpreter both = interpret((Trial){test, ALONE}, &state);
    Interpreter forward = interpret((Trial){test, INFERENCE}, &state);
    Random random = {1};
    int faults = 0;
    for (int k = 0; k < CASE_INPUTS; k++) {
        const Node *gradient = graph_find(both.graph, gradient_names[k]);
        for (int probe = 0; gradient && probe < PROBES; probe++) {
            int i = random_below(&random, (int)shape_size(gradient->shape));
            if (!matches_differences(&forward, interpreter_values(&both, "dy"),
                                     interpreter_values(&forward, input_names[k]) + i,
                                     both.values[gradient->index][i])) {
                fprintf(stderr, "%s: %s is wrong at element %d\n", test->name, gradient_names[k],
                        i);
                faults++;
            }
        }
    }
    interpreter_free(&both);
    interpreter_free(&forward);
    state_free(&state);
    return faults;
}

bool case_uses(const OpCase *test, const Op *op)
{
    State state = {0};
    Graph *graph = build_case((Trial){test, ALONE}, &state);
    graph_prune(graph);
    bool used = false;
    for (size_t i = 0; i < graph->count; i++)
        used |= graph->nodes[i]->op == op;
    graph_free(graph);
    state_free(&state);
    return used;
}

bool case_runs_in_int8(const OpCase *test)
{
    State state = {0};
    Graph *graph = build_case((Trial){test, INFERENCE}, &state);
    graph_use_int8(graph);
    bool marked = false;
    for (size_t i = 0; i < graph->count; i++)
        marked |= graph->nodes[i]->int8;
    graph_free(graph);
    state_free(&state);
    return marked;
}
