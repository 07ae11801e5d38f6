/* The dense prediction transformer's neck and head (Ranftl et al., 2021). Each of four taps is
 * brought to a size of its own, and they are fused from the coarsest up. */
#include "models/vit.h"

enum {
    LAST_CHANNELS = 32 /* in published models of every width */
};

Node *dpt_reassemble(Net *net, Node *x, int level, int channels)
{
    int factor = 4 >> level;
    if (factor > 1)
        x = net_transposed_convolution(net, "resize", x,
                                       (Layer){x->shape.c, factor, factor, .bias = true});
    if (factor < 1)
        x = net_convolution(net, "resize", x, (Layer){x->shape.c, 3, 2, .bias = true});
    return net_convolution(net, "conv", x, (Layer){channels, 3});
}

Node *dpt_residual_unit(Net *net, Node *x, Activation of_shortcut)
{
    Layer layer = {x->shape.c, 3, .bias = true};
    Node *rectified = op_relu(x), *y = net_convolution(net, "convolution1", rectified, layer);
    y = net_convolution(net, "convolution2", op_relu(y), layer);
    return op_add(of_shortcut == RELU ? rectified : x, y);
}

/* Sines and then cosines of each place along one axis, in that half of the channels. */
static Node *position_code(Graph *graph, Shape shape, int half)
{
    const double strength = 0.1, base = 100;
    int places = shape.h * shape.w, rates = shape.c / 4;
    Node *code = graph_constant(graph, shape, NULL);
    for (int i = 0; i < places; i++) {
        double place = (2.0 * i + 1 - places) / places * M_SQRT1_2; /* the diagonal is 2 long */
        float *sines = code->values + i * shape.c + half * 2 * rates, *cosines = sines + rates;
        for (int j = 0; j < rates; j++) {
            double angle = place * pow(base, -(double)j / rates);
            sines[j] = strength * sin(angle);
            cosines[j] = strength * cos(angle);
        }
    }
    return code;
}

static Node *add_positions(Node *x, Dpt dpt)
{
    if (!dpt.codes_positions)
        return x;
    x = op_add(x, position_code(x->graph, (Shape){1, 1, x->shape.w, x->shape.c}, 0));
    return op_add(x, position_code(x->graph, (Shape){1, x->shape.h, 1, x->shape.c}, 1));
}

static Node *enlarge(Node *x, int size)
{
    return op_resize_by(x, FILTER_ALIGNED, size, size);
}

static Node *named_unit(Net *net, const char *name, Node *x, Dpt dpt)
{
    size_t outer = net_enter(net, "%s", name);
    x = dpt_residual_unit(net, x, dpt.of_shortcuts);
    net_leave(net, outer);
    return x;
}

/* The last layer is published as following the enlargement. The two commute, and this way round it
 * does a quarter of the work. */
static Node *fuse(Net *net, Node *x, Node *coarser, Dpt dpt)
{
    if (coarser)
        x = op_add(enlarge(coarser, x->shape.h), named_unit(net, "unit1", x, dpt));
    return net_linear(net, "out", named_unit(net, "unit2", x, dpt), x->shape.c);
}

Node *dpt_decode(Net *net, Node *const taps[SKIPS], Dpt dpt)
{
    int channels = net_channels(net, dpt.fusion_channels);
    Node *fused = NULL;
    for (int i = SKIPS - 1; i >= 0; i--) {
        size_t outer = net_enter(net, "neck.%d", i);
        Node *x = net_linear(net, "projection", taps[i], net_channels(net, dpt.channels[i]));
        fused = fuse(net, dpt_reassemble(net, add_positions(x, dpt), i, channels), fused, dpt);
        net_leave(net, outer);
    }
    Node *x = enlarge(fused, 2 * fused->shape.h);
    x = net_convolution(net, "head.conv1", x, (Layer){channels / 2, 3, .bias = true});
    x = add_positions(enlarge(x, taps[0]->shape.h * DINOV2_PATCH), dpt);
    x = op_relu(net_convolution(net, "head.conv2", x, (Layer){LAST_CHANNELS, 3, .bias = true}));
    return net_linear(net, "head.conv3", x, dpt.outputs);
}
