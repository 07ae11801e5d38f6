#include "inference/cuda/kernels/attending.h"

#include "inference/cuda/passes/passes.h"

bool attending_continues(Node *const row[], size_t length)
{
    const Node *first = row[0], *next = row[length];
    return length < ATTENDED && next->op == &attention_gradient_op &&
           next->inputs[ATTENTION_Y] == first->inputs[ATTENTION_Y] &&
           next->inputs[ATTENTION_DY] == first->inputs[ATTENTION_DY];
}

static int gradient_of(const Node *node)
{
    return ((const Attention *)node->parameters)->of;
}

Attending attending_plan(Stage *stage)
{
    const Node *node = stage->node;
    Attending attending = {0};
    if (node->op == &attention_op)
        return attending;

    attending.expected = stage_reserve(stage, node_bytes(node->inputs[ATTENTION_LOG_TOTALS]));
    for (size_t i = 0; i < stage->row_length; i++)
        attending.gradients[gradient_of(stage->row[i])].spot = stage_spot(stage, stage->row[i]);
    if (node->inputs[1] && stage->row_length < ATTENDED) {
        int unwanted = 1 - gradient_of(node);
        const Node *like = node->inputs[unwanted];
        attending.gradients[unwanted].spot =
            (Spot){stage_reserve(stage, node_bytes(like)), like->type};
        attending.gradients[unwanted].in_scratch = true;
    }
    return attending;
}

static HeadRows rows_among(const View tensors[ATTENDED], Rows rows)
{
    return (HeadRows){tensors[rows.input], rows.first, rows.stride, rows.count};
}

AttentionArguments attending_arguments(const Attending *attending, const Call *call)
{
    const Attention *attention = call->node->parameters;
    const Rows *rows = attention->rows;
    View gradients[ATTENDED];
    for (int k = 0; k < ATTENDED; k++) {
        Spot spot = attending->gradients[k].spot;
        char *block = attending->gradients[k].in_scratch ? call->scratch : call->memory.workspace;
        gradients[k] = (View){block + spot.offset, spot.type};
    }
    View y = call->node->op == &attention_op ? call->out : call->in[ATTENTION_Y];
    int channels = attention->heads * attention->size;
    return (AttentionArguments){
        .q = rows_among(call->in, rows[QUERIES]),
        .k = rows_among(call->in, rows[KEYS]),
        .v = rows_among(call->in, rows[VALUES]),
        .y = {y, 0, channels, rows[QUERIES].count},
        .dq = rows_among(gradients, rows[QUERIES]),
        .dk = rows_among(gradients, rows[KEYS]),
        .dv = rows_among(gradients, rows[VALUES]),
        .dy = {call->in[ATTENTION_DY], 0, channels, rows[QUERIES].count},
        .log_totals = call->in[ATTENTION_LOG_TOTALS],
        .expected = {call->scratch + attending->expected, TYPE_FLOAT},
        .heads = attention->heads,
        .size = attention->size,
        .scale = attention_scale(attention),
    };
}
