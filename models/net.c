#include "models/net.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

#include "base/numbers.h"
#include "base/random.h"

Heads net_build(Net *net, const Model *model, int batch)
{
    Shape shape = {batch, model->input_size, model->input_size, 3};
    return net_build_on(net, model, graph_input(graph_create(), "image", shape, TYPE_BYTE));
}

Heads net_build_on(Net *net, const Model *model, Node *images)
{
    net->graph = images->graph;
    net->state = &model->state;
    return model->architecture->build(net, images);
}

size_t net_enter(Net *net, const char *format, ...)
{
    size_t outer = strlen(net->scope), length = outer;
    if (outer)
        net->scope[length++] = '.';
    va_list arguments;
    va_start(arguments, format);
    length += vsnprintf(net->scope + length, sizeof net->scope - length, format, arguments);
    va_end(arguments);
    assert(length + 1 < sizeof net->scope);
    return outer;
}

void net_leave(Net *net, size_t outer)
{
    net->scope[outer] = '\0';
}

bool is_trunk_name(const char *name)
{
    return strncmp(name, TRUNK_SCOPE ".", strlen(TRUNK_SCOPE ".")) == 0;
}

/* Zeros, if it is new. */
static Node *find_tensor(Net *net, const char *layer, const char *part, Shape shape,
                         TensorRole role)
{
    size_t outer = net_enter(net, "%s.%s", layer, part);
    Tensor *tensor = net->new_state ? state_add(net->new_state, net->scope, shape, role)
                                    : state_find(net->state, net->scope);
    net_leave(net, outer);
    assert(tensor && shape_equal(tensor->shape, shape));
    return graph_state(net->graph, tensor);
}

/* Uniform within one over the root of the fan-in, as in PyTorch. */
Node *net_weights(Net *net, const char *name, Shape shape)
{
    Node *weights = find_tensor(net, name, "weight", shape, ROLE_WEIGHT);
    if (net->new_state) {
        Random random = {random_derive(net->seed, net->state->count)};
        float bound = 1 / sqrtf(shape_pixels(shape));
        for (size_t i = 0; i < shape_size(shape); i++)
            weights->values[i] = random_uniform(&random, -bound, bound);
    }
    return weights;
}

Node *net_convolution(Net *net, const char *name, Node *x, Layer layer)
{
    int size = max_int(layer.size, 1), channels = layer.depthwise ? x->shape.c : layer.channels;
    Shape shape = {size, size, layer.depthwise ? 1 : x->shape.c, channels};
    Node *weights = net_weights(net, name, shape);
    Node *bias =
        layer.bias ? find_tensor(net, name, "bias", (Shape){1, 1, 1, channels}, ROLE_OFFSET) : NULL;
    return op_convolution(x, weights, bias, max_int(layer.stride, 1), size / 2);
}

Node *net_batch_norm(Net *net, const char *name, Node *x, Activation activation)
{
    int channels = x->shape.c;
    Shape pair = {1, 1, 2, channels};
    Node *affine = find_tensor(net, name, "affine", pair, ROLE_OFFSET);
    Node *moments = find_tensor(net, name, "moments", pair, ROLE_STATISTIC);
    for (int c = 0; net->new_state && c < channels; c++)
        affine->values[c] = moments->values[channels + c] = 1;

    if (net->training && !(net->frozen_trunk && is_trunk_name(affine->name))) {
        Statistic statistic = {moments, op_moments(x)};
        APPEND(net->statistics, net->statistic_count) = statistic;
        moments = statistic.of_batch;
    }
    return op_batch_norm(x, affine, moments, activation == RELU);
}

Node *net_convolution_norm(Net *net, const char *name, Node *x, Layer layer, Activation activation)
{
    size_t outer = net_enter(net, "%s", name);
    x = net_batch_norm(net, "bn", net_convolution(net, "conv", x, layer), activation);
    net_leave(net, outer);
    return x;
}

Node *net_gain(Net *net, const char *name, Node *x)
{
    return op_multiply(x,
                       find_tensor(net, name, "gain", (Shape){1, 1, 1, x->shape.c}, ROLE_OFFSET));
}
