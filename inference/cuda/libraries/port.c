#include "inference/cuda/libraries/port.h"

#include "inference/cuda/libraries/convert.h"

/* cuDNN pads the image's channels, which pays where the window is larger than a stem's. */
static bool embeds_patches(const Convolution *conv)
{
    return conv->input.c == 3 && conv->weights.n > 3;
}

bool suits_libraries(const Node *node)
{
    const Convolution *conv = node_convolution(node);
    return conv && !conv->depthwise && !is_pooled(conv->input) &&
           (conv->input.c % CHANNEL_MULTIPLE == 0 || embeds_patches(conv)) &&
           conv->output.c % CHANNEL_MULTIPLE == 0;
}

bool is_matrix_product(const Node *node)
{
    const Convolution *conv = node_convolution(node);
    return suits_libraries(node) && conv->weights.n == 1 && conv->weights.h == 1 &&
           conv->stride == 1;
}

ElementType factor_type(const Node *node)
{
    for (int k = 0; k < 2; k++) {
        if (node->inputs[k]->type != TYPE_FLOAT)
            return node->inputs[k]->type;
    }
    return node->type;
}

static void convert(const Call *call, ConvertArguments args)
{
    args.width = args.transposes ? 1 : width_for(args.columns);
    LAUNCH(call, convert_kernel, blocks_for((size_t)args.rows * args.columns / args.width), args);
}

static void convert_input(const Port *port, const Call *call, View from, void *to)
{
    Shape shape = call->node->inputs[port->input]->shape;
    int pixels = shape_pixels(shape);
    bool transposes = port->order == CHANNELS_FIRST;
    ConvertArguments args = {
        .from = from,
        .sink.out = {to, port->type},
        .rows = transposes ? shape.c : pixels,
        .columns = transposes ? pixels : shape.c,
        .transposes = transposes,
    };
    convert(call, args);
}

Port port_open(Stage *stage, int input, ElementType type, Order order)
{
    Port port = {input, type, order};
    const Node *tensor = stage->node->inputs[input];
    if (!tensor || (tensor->type == type && order == AS_STORED))
        return port;

    size_t size = shape_size(tensor->shape) * element_size(type);
    if (tensor->op == &constant_op) {
        Card *card = stage->card;
        Call now = {.node = stage->node, .card = card, .stream = card->stream};
        port.resident = stage_allocate(stage, NULL, size);
        convert_input(&port, &now, stage_leaf(stage, tensor), port.resident);
        CUDA(card, cudaStreamSynchronize(card->stream));
    } else {
        port.in_scratch = true;
        port.offset = stage_reserve(stage, size);
    }
    return port;
}

void *port_read(const Port *port, const Call *call)
{
    if (!port->in_scratch)
        return port->resident ? port->resident : call->in[port->input].data;
    void *converted = call->scratch + port->offset;
    convert_input(port, call, call->in[port->input], converted);
    return converted;
}

void finish_result(const Call *call, View bare, Order order)
{
    Shape shape = call->node->shape;
    ConvertArguments args = {
        .from = bare,
        .bias = call->in[BIAS],
        .sink = sink_of(call),
        .rows = shape_pixels(shape),
        .columns = shape.c,
        .transposes = order == CHANNELS_FIRST,
    };
    convert(call, args);
}
