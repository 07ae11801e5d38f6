#include "inference/cuda/kernels/convolution.h"

#include "base/numbers.h"
#include "inference/cuda/kernels/reducer.h"

enum {
    SHARD_ELEMENTS = 1 << 21 /* at most, in all shards together */
};

typedef struct {
    Form form;
    const void *convolution, *input_gradient, *weight_gradient;
} Variant;

#define VARIANT(name, blocks, ...)  \
    {{__VA_ARGS__},                 \
     &name##_convolution_kernel,    \
     &name##_input_gradient_kernel, \
     &name##_weight_gradient_kernel},
static const Variant variants[] = {CONVOLUTION_FORMS(VARIANT)};

static int channels_for(int of_form, int of_layer)
{
    return of_form ? of_form : (int)round_up(of_layer, QUAD);
}

/* The host's side of specialized() in convolution.cu. */
static bool fits(Form form, const Node *node)
{
    const Convolution *conv = node->parameters;
    ElementType a = node->inputs[0]->type, b = node->inputs[1]->type;
    bool has_usual_types = node->op != &convolution_weight_gradient_op ? b == TYPE_FLOAT
                           : form.depthwise                            ? a == b
                                                                       : a == TYPE_FLOAT;
    Shape weights = {form.window, form.window, channels_for(form.inputs, conv->weights.w),
                     channels_for(form.outputs, conv->weights.c)};
    return has_usual_types && conv->depthwise == form.depthwise &&
           shape_equal(conv->weights, weights);
}

static const Variant *variant_for(const Node *node)
{
    const Variant *variant = variants;
    while (variant->form.window && !fits(variant->form, node))
        variant++;
    return variant;
}

static ConvolutionArguments arguments_of(const Call *call)
{
    const Convolution *conv = call->node->parameters;
    return (ConvolutionArguments){
        .input = conv->input,
        .weights = conv->weights,
        .output = conv->output,
        .stride = conv->stride,
        .padding = conv->padding,
        .depthwise = conv->depthwise,
        .a = call->in[0],
        .b = call->in[1],
        .bias = call->in[2],
        .sink = sink_of(call),
        .width = width_for(call->node->shape.c),
    };
}

static void launch_pixels(const Call *call)
{
    ConvolutionArguments args = arguments_of(call);
    size_t blocks = blocks_for(shape_size(call->node->shape) / args.width);
    const Variant *variant = variant_for(call->node);
    bool forward = call->node->op == &convolution_op;
    call_launch(call, forward ? variant->convolution : variant->input_gradient, blocks, &args);
}

typedef struct {
    size_t count;
    size_t results; /* their offset in the scratch */
    Reducer reducer;
} Shards;

static void prepare_weight_gradient(Stage *stage)
{
    const Convolution *conv = stage->node->parameters;
    size_t size = shape_size(conv->weights), rows = (size_t)conv->output.n * conv->output.h;
    Shards *shards = stage->setup = arena_alloc(stage->arena, sizeof *shards);
    shards->count = min_size(rows, divide_up(SHARD_ELEMENTS, size));
    shards->results = stage_reserve(stage, shards->count * size * sizeof(float));
    shards->reducer = reducer_plan(stage, REDUCE_SUM, 1, shards->count, size);
}

static void launch_weight_gradient(const Call *call)
{
    const Shards *shards = call->setup;
    ConvolutionArguments args = arguments_of(call);
    args.shards = shards->count;
    args.sink.out = (View){call->scratch + shards->results, TYPE_FLOAT};
    size_t threads = shards->count * shape_size(args.weights) / args.width;
    call_launch(call, variant_for(call->node)->weight_gradient, blocks_for(threads), &args);
    reducer_launch(&shards->reducer, call, (Reducing){REDUCE_SUM, args.sink.out, .out = call->out});
}

const Kernel convolution_kernels[] = {
    {&convolution_op, launch_pixels},
    {&convolution_input_gradient_op, launch_pixels},
    {&convolution_weight_gradient_op, launch_weight_gradient, prepare_weight_gradient},
    {0},
};
