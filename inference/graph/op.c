#include "inference/graph/op.h"

#include <math.h>

const Op input_op = {.name = "input"};
const Op constant_op = {.name = "constant"};
const Op state_op = {.name = "state"};

void node_evaluate(const Node *node, Operands in, float *out)
{
    for (size_t i = 0; i < shape_size(node->shape); i++) {
        double value = node->op->reference(node, in, shape_position(node->shape, i));
        if (in[ADDEND])
            value += in[ADDEND][i];
        if (node->gelu)
            value *= erfc(-value * M_SQRT1_2) / 2;
        out[i] = node->rectify && value < 0 ? 0 : (float)value;
    }
}

Shape same_shape(const Node *node)
{
    return node->inputs[0]->shape;
}
