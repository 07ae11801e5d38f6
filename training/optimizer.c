#include "training/optimizer.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "inference/passes/passes.h"

#define AVERAGE "average"

static const Shape SCALAR = {1, 1, 1, 1};
static const float NORM_MOMENTUM = 0.1f;

typedef struct {
    Graph *graph;
    State *state;
    const StepOptions *options;
    Node *schedule, *average_share;
    int top_layer; /* of the trunk */
} Optimizer;

/* A tensor that the optimiser keeps beside one of the model's. It starts as `start`, or as zeros.
 */
static Node *companion(const Optimizer *optimizer, const char *kind, const Node *of,
                       const float *start)
{
    char *name = xasprintf("%s/%s", kind, of->name);
    Tensor *tensor = state_find(optimizer->state, name);
    if (!tensor) {
        tensor = state_add(optimizer->state, name, of->shape, ROLE_OPTIMIZER);
        if (start)
            memcpy(tensor->values, start, node_bytes(of));
    }
    free(name);
    return graph_state(optimizer->graph, tensor);
}

static void follow_with_average(const Optimizer *optimizer, Node *write)
{
    const Node *tensor = write->inputs[0];
    op_blend(companion(optimizer, AVERAGE, tensor, tensor->values), write,
             optimizer->average_share);
}

static void update(const Optimizer *optimizer, Node *parameter, Node *gradient)
{
    const StepOptions *options = optimizer->options;
    Node *mean = op_blend(companion(optimizer, "mean", parameter, NULL), gradient,
                          graph_scalar(optimizer->graph, 1 - options->beta1));
    Node *squared = op_multiply(gradient, gradient);
    Node *square = op_blend(companion(optimizer, "square", parameter, NULL), squared,
                            graph_scalar(optimizer->graph, 1 - options->beta2));

    const Tensor *tensor = state_find(optimizer->state, parameter->name);
    float in_trunk =
        options->trunk_rate * powf(options->layer_decay, optimizer->top_layer - tensor->layer);
    AdamW adamw = {is_trunk_name(tensor->name) ? in_trunk : 1,
                   tensor->role == ROLE_WEIGHT || options->decays_offsets ? options->weight_decay
                                                                          : 0};
    follow_with_average(optimizer, op_adamw(parameter, mean, square, optimizer->schedule, adamw));
}

static Node *joint_norm(Graph *graph, Node *const gradients[], size_t count)
{
    Node *total = graph_scalar(graph, 0);
    for (size_t i = 0; i < count; i++) {
        if (gradients[i])
            total = op_add(total, op_sum_products(gradients[i], gradients[i], SCALAR));
    }
    return op_sqrt(total);
}

/* limit / max(norm, limit) */
static Node *clipping_factor(Node *norm, float limit)
{
    Node *larger = op_affine(op_relu(op_affine(norm, 1, -limit)), 1, limit);
    return op_divide(graph_scalar(norm->graph, limit), larger);
}

Node *optimizer_build(const Net *net, State *state, Node *loss, const StepOptions *options)
{
    Graph *graph = net->graph;
    Optimizer optimizer = {
        graph,
        state,
        options,
        graph_input(graph, "schedule", (Shape){1, 1, 1, SCHEDULE_LENGTH}, TYPE_FLOAT),
        graph_input(graph, "average_share", SCALAR, TYPE_FLOAT),
    };

    Node **parameters = xcalloc(state->count, sizeof *parameters);
    Node **gradients = xcalloc(state->count, sizeof *gradients);
    size_t count = 0;
    for (size_t i = 0; i < state->count; i++) {
        Tensor *tensor = state->tensors[i];
        optimizer.top_layer = max_int(optimizer.top_layer, tensor->layer);
        if (tensor_is_trained(tensor) && !net_is_frozen(net, tensor))
            parameters[count++] = graph_state(graph, tensor);
    }
    graph_differentiate(loss, parameters, count, gradients);

    Node *norm = joint_norm(graph, gradients, count);
    Node *clipping = clipping_factor(norm, options->clip_norm);
    for (size_t i = 0; i < count; i++) {
        if (gradients[i])
            update(&optimizer, parameters[i], op_multiply(gradients[i], clipping));
    }
    Node *momentum = graph_scalar(graph, NORM_MOMENTUM);
    for (size_t i = 0; i < net->statistic_count; i++) {
        Statistic statistic = net->statistics[i];
        follow_with_average(&optimizer, op_blend(statistic.running, statistic.of_batch, momentum));
    }
    free(parameters);
    free(gradients);
    return norm;
}

void optimizer_schedule(Workspace *workspace, const StepOptions *options, StepSchedule schedule)
{
    float *values = workspace_input(workspace, "schedule");
    values[SCHEDULE_RATE] = schedule.rate;
    values[SCHEDULE_MEAN_CORRECTION] = 1 / (1 - pow(options->beta1, schedule.number));
    values[SCHEDULE_SQUARE_CORRECTION] = 1 / (1 - pow(options->beta2, schedule.number));
    *(float *)workspace_input(workspace, "average_share") = schedule.average_share;
}

const Tensor *optimizer_average(const State *state, const char *name)
{
    char *average_name = xasprintf(AVERAGE "/%s", name);
    const Tensor *average = state_find(state, average_name);
    free(average_name);
    return average ? average : state_find(state, name);
}
