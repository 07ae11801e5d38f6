#include "inference/cuda/kernels/layer_norm.h"

#include "inference/cuda/kernels/reducer.h"

/* Large enough, if a warp is, for each member to need one round of loads. */
static int team_for(int channels)
{
    int team = 1;
    while (team < WARP && team * QUAD * width_for(channels) < channels)
        team *= 2;
    return team;
}

static size_t count_blocks(const Node *node)
{
    Shape x = node->inputs[0]->shape;
    return blocks_for(shape_pixels(x) * team_for(x.c));
}

static LayerNormArguments arguments_of(const Call *call)
{
    Shape x = call->node->inputs[0]->shape;
    return (LayerNormArguments){
        .x = call->in[0],
        .affine = call->in[1],
        .dy = call->in[2],
        .sink = sink_of(call),
        .pixels = shape_pixels(x),
        .channels = x.c,
        .width = width_for(x.c),
        .team = team_for(x.c),
        .epsilon = layer_norm_epsilon(call->node),
    };
}

static void launch_norm(const Call *call)
{
    LAUNCH(call, layer_norm_kernel, count_blocks(call->node), arguments_of(call));
}

static void launch_input_gradient(const Call *call)
{
    LAUNCH(call, layer_norm_gradient_kernel, count_blocks(call->node), arguments_of(call));
}

typedef struct {
    Spot gradient;
    size_t sums; /* their offset in the scratch */
    Reducer reducer;
} AffineGradient;

/* The input's gradient comes next as a rule, and reads the same tensors. */
static bool continues_gradients(Node *const row[], size_t length)
{
    const Node *next = row[length];
    bool same_inputs = true;
    for (int k = 0; k < ADDEND; k++)
        same_inputs &= next->inputs[k] == row[0]->inputs[k];
    return length == 1 && next->op == &layer_norm_input_gradient_op && same_inputs;
}

static void prepare_affine_gradient(Stage *stage)
{
    const Node *node = stage->row[0];
    size_t size = shape_size(node->shape), blocks = count_blocks(node);
    AffineGradient *setup = stage->setup = arena_alloc(stage->arena, sizeof *setup);
    setup->gradient = stage_spot(stage, node);
    setup->sums = stage_reserve(stage, blocks * size * sizeof(float));
    setup->reducer = reducer_plan(stage, REDUCE_SUM, 1, blocks, size);
}

static void launch_affine_gradient(const Call *call)
{
    const AffineGradient *setup = call->setup;
    LayerNormArguments args = arguments_of(call);
    if (call->node->op == &layer_norm_affine_gradient_op)
        args.sink.out.data = NULL;
    args.sums = (View){call->scratch + setup->sums, TYPE_FLOAT};
    LAUNCH(call, layer_norm_gradient_kernel, count_blocks(call->node), args);

    View gradient = {call->memory.workspace + setup->gradient.offset, setup->gradient.type};
    reducer_launch(&setup->reducer, call, (Reducing){REDUCE_SUM, args.sums, .out = gradient});
}

const Kernel layer_norm_kernels[] = {
    {&layer_norm_op, launch_norm},
    {&layer_norm_input_gradient_op, launch_input_gradient},
    {&layer_norm_affine_gradient_op, launch_affine_gradient, prepare_affine_gradient,
     .continues = continues_gradients},
    {0},
};
