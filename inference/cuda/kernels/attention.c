#include "base/numbers.h"
#include "inference/cuda/kernels/attending.h"

static void prepare_attention(Stage *stage)
{
    Attending *attending = stage->setup = arena_alloc(stage->arena, sizeof *attending);
    *attending = attending_plan(stage);
}

/* Its blocks own the rows of this role. */
static void launch_tiles(const Call *call, AttentionRole role, const void *kernel,
                         const void *odd_kernel)
{
    const Attention *attention = call->node->parameters;
    size_t blocks = divide_up(attention->rows[role].count, TILE) *
                    divide_up(attention->size, TILE) * attention->heads * call->node->shape.n;
    AttentionArguments args = attending_arguments(call->setup, call);
    call_launch(call, attention->size % QUAD == 0 ? kernel : odd_kernel, blocks, &args);
}

static void launch_attention(const Call *call)
{
    launch_tiles(call, QUERIES, &attention_kernel, &odd_attention_kernel);
}

static void launch_gradients(const Call *call)
{
    launch_tiles(call, QUERIES, &query_gradient_kernel, &odd_query_gradient_kernel);
    launch_tiles(call, KEYS, &key_value_gradient_kernel, &odd_key_value_gradient_kernel);
}

const Kernel attention_kernels[] = {
    {&attention_op, launch_attention, prepare_attention},
    {&attention_gradient_op, launch_gradients, prepare_attention, .continues = attending_continues},
    {0},
};
