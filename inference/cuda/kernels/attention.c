#include "base/numbers.h"
#include "inference/cuda/kernels/attending.h"

static void prepare_attention(Stage *stage)
{
    Attending *attending = stage->setup = arena_alloc(stage->arena, sizeof *attending);
    *attending = attending_plan(stage);
}

static size_t blocks_to_own(const Call *call, AttentionRole role)
{
    const Attention *attention = call->node->parameters;
    return divide_up(attention->rows[role].count, TILE) * divide_up(attention->size, TILE) *
           attention->heads * call->node->shape.n;
}

static void launch_attention(const Call *call)
{
    AttentionArguments args = attending_arguments(call->setup, call);
    LAUNCH(call, attention_kernel, blocks_to_own(call, QUERIES), args);
}

static void launch_gradients(const Call *call)
{
    AttentionArguments args = attending_arguments(call->setup, call);
    LAUNCH(call, query_gradient_kernel, blocks_to_own(call, QUERIES), args);
    LAUNCH(call, key_value_gradient_kernel, blocks_to_own(call, KEYS), args);
}

const Kernel attention_kernels[] = {
    {&attention_op, launch_attention, prepare_attention},
    {&attention_gradient_op, launch_gradients, prepare_attention, .continues = attending_continues},
    {0},
};
