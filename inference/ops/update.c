/* The ops that write state. Whatever changes from step to step is a tensor, not a parameter, so one
 * compiled graph serves a whole run. */
#include <assert.h>
#include <math.h>

#include "inference/ops/ops.h"

static double blend_reference(const Node *node, Operands in, Shape at)
{
    size_t i = shape_broadcast_offset(node->shape, at);
    return in[0][i] + in[2][0] * ((double)in[1][i] - in[0][i]);
}

const Op blend_op = {"blend", same_shape, blend_reference, .writes_state = true};

Node *op_blend(Node *state, Node *target, Node *share)
{
    assert(shape_equal(state->shape, target->shape) && shape_size(share->shape) == 1);
    return graph_add(state->graph, (Node){.op = &blend_op, .inputs = {state, target, share}}, 0);
}

static double adamw_reference(const Node *node, Operands in, Shape at)
{
    const AdamW *adamw = node->parameters;
    const float *schedule = in[3];
    size_t i = shape_broadcast_offset(node->shape, at);
    double weight = in[0][i];
    double mean = (double)in[1][i] * schedule[SCHEDULE_MEAN_CORRECTION];
    double square = (double)in[2][i] * schedule[SCHEDULE_SQUARE_CORRECTION];
    double direction = mean / (sqrt(square) + ADAM_EPSILON) + adamw->weight_decay * weight;
    return weight - direction * schedule[SCHEDULE_RATE] * adamw->rate_factor;
}

const Op adamw_op = {"adamw", same_shape, adamw_reference, .writes_state = true};

Node *op_adamw(Node *state, Node *mean, Node *square, Node *schedule, AdamW adamw)
{
    assert(shape_equal(state->shape, mean->shape) && shape_equal(state->shape, square->shape));
    assert(shape_size(schedule->shape) == SCHEDULE_LENGTH);
    Node node = {.op = &adamw_op, .parameters = &adamw, .inputs = {state, mean, square, schedule}};
    return graph_add(state->graph, node, sizeof adamw);
}
