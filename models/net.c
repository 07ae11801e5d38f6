#include "models/net.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

#include "base/numbers.h"

enum {
    MAX_LOTS = 32 /* for each frame */
};

Heads net_build(Net *net, const Model *model, int batch)
{
    Shape shape = {batch, model->input_size, model->input_size, 3};
    return net_build_on(net, model, graph_input(graph_create(), "image", shape, TYPE_BYTE));
}

/* Where a depth map is not known it gets its mean, and so has no say in its extremes. */
static Node *fill_unknown(Node *depth)
{
    Shape frames = {depth->shape.n, 1, 1, 1};
    Node *known = op_step(depth);
    Node *mean = op_divide(op_sum(depth, frames), op_affine(op_sum(known, frames), 1, 1e-6f));
    return op_add(depth, op_multiply(op_affine(known, -1, 1), mean));
}

Node *net_prior_input(const Net *net)
{
    int size = model_prior_size(net->model);
    Shape shape = {graph_find(net->graph, "image")->shape.n, size, size, 1};
    return graph_input(net->graph, "prior", shape, TYPE_FLOAT);
}

Heads net_build_on(Net *net, const Model *model, Node *images)
{
    net->graph = images->graph;
    net->state = &model->state;
    net->model = model;
    net->options = model->options;
    if (!model->architecture->takes_prior)
        return model->architecture->build(net, images);

    Node *estimate = NULL;
    if (!net->prior && model->depth_model) {
        estimate = build_within(model->depth_model, images, NULL).log_depth;
        net->prior = op_exp(estimate);
    } else {
        net->prior = fill_unknown(net->prior ? net->prior : net_prior_input(net));
    }
    net->prior = op_resize(net->prior, model_prior_size(model), model_prior_size(model));
    Heads heads = model->architecture->build(net, images);
    heads.log_depth = estimate;
    return heads;
}

Node *unit_images(Node *images)
{
    return images->type == TYPE_BYTE ? op_standardize(images, (Standardization){{0}, {1, 1, 1}})
                                     : images;
}

Heads build_within(const Model *model, Node *images, Node *prior)
{
    if (images->shape.w != model->input_size)
        images = op_resize(unit_images(images), model->input_size, model->input_size);
    Net net = {.prior = model_needs_prior(model) ? prior : NULL};
    return net_build_on(&net, model, images);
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

int net_channels(const Net *net, int published)
{
    return max_int((int)lround(published * net->options.width), 1);
}

bool is_trunk_name(const char *name)
{
    return strncmp(name, TRUNK_SCOPE ".", strlen(TRUNK_SCOPE ".")) == 0;
}

bool net_is_frozen(const Net *net, const Tensor *tensor)
{
    return is_trunk_name(tensor->name) && tensor->layer < net->frozen_layers;
}

typedef struct {
    Tensor *tensor;
    bool is_new; /* and then zeros, to be given its starting values */
} Found;

static Found find_tensor(Net *net, const char *layer, const char *ending, Shape shape,
                         TensorRole role)
{
    size_t outer = net_enter(net, "%s%s", layer, ending);
    Found found = {state_find(net->state, net->scope)};
    if (!found.tensor) {
        assert(net->new_state);
        found.tensor =
            (net->blank ? state_reserve : state_add)(net->new_state, net->scope, shape, role);
        found.is_new = !net->blank;
        found.tensor->layer = net->layer;
    }
    net_leave(net, outer);
    assert(shape_equal(found.tensor->shape, shape));
    return found;
}

/* Gives the node, after setting a span of the tensor's values if it is new. */
static Node *starting_with(Net *net, Found found, size_t first, size_t count, float value)
{
    for (size_t i = first; found.is_new && i < first + count; i++)
        found.tensor->values[i] = value;
    return graph_state(net->graph, found.tensor);
}

/* Uniform within one over the root of the fan-in, as in PyTorch. */
Node *net_weights(Net *net, const char *name, Shape shape)
{
    Found weights = find_tensor(net, name, ".weight", shape, ROLE_WEIGHT);
    if (weights.is_new) {
        Random random = {random_derive(net->seed, net->state->count)};
        float bound = 1 / sqrtf(shape_pixels(shape));
        for (size_t i = 0; i < shape_size(shape); i++)
            weights.tensor->values[i] = random_uniform(&random, -bound, bound);
    }
    return graph_state(net->graph, weights.tensor);
}

Node *net_bias(Net *net, const char *name, int channels)
{
    Found bias = find_tensor(net, name, ".bias", (Shape){1, 1, 1, channels}, ROLE_OFFSET);
    return graph_state(net->graph, bias.tensor);
}

Node *net_offsets(Net *net, const char *name, Shape shape, float start)
{
    Found offsets = find_tensor(net, name, "", shape, ROLE_OFFSET);
    return starting_with(net, offsets, 0, shape_size(shape), start);
}

Node *net_drawn_offsets(Net *net, const char *name, Shape shape,
                        float start(Random *random, Shape at))
{
    Found offsets = find_tensor(net, name, "", shape, ROLE_OFFSET);
    Random random = {random_derive(net->seed, net->state->count)};
    for (size_t i = 0; offsets.is_new && i < shape_size(shape); i++)
        offsets.tensor->values[i] = start(&random, shape_position(shape, i));
    return graph_state(net->graph, offsets.tensor);
}

Node *net_convolution(Net *net, const char *name, Node *x, Layer layer)
{
    int size = max_int(layer.size, 1), channels = layer.depthwise ? x->shape.c : layer.channels;
    Shape shape = {size, size, layer.depthwise ? 1 : x->shape.c, channels};
    Node *weights = net_weights(net, name, shape);
    Node *bias = layer.bias ? net_bias(net, name, channels) : NULL;
    return op_convolution(x, weights, bias, max_int(layer.stride, 1),
                          layer.unpadded ? 0 : size / 2);
}

Node *net_linear(Net *net, const char *name, Node *x, int channels)
{
    return net_convolution(net, name, x, (Layer){channels, .bias = true});
}

Node *net_transposed_convolution(Net *net, const char *name, Node *x, Layer layer)
{
    Shape shape = {layer.size, layer.size, layer.channels, x->shape.c};
    x = op_transposed_convolution(x, net_weights(net, name, shape), layer.stride,
                                  (layer.size - layer.stride) / 2);
    return layer.bias ? op_add(x, net_bias(net, name, layer.channels)) : x;
}

/* A norm's scale, which starts at one, and its shift. */
static Found find_affine(Net *net, const char *name, int channels)
{
    return find_tensor(net, name, ".affine", (Shape){1, 1, 2, channels}, ROLE_OFFSET);
}

Node *net_batch_norm(Net *net, const char *name, Node *x, Activation activation)
{
    int channels = x->shape.c;
    Node *affine = starting_with(net, find_affine(net, name, channels), 0, channels, 1);
    Found running = find_tensor(net, name, ".moments", affine->shape, ROLE_STATISTIC);
    Node *moments = starting_with(net, running, channels, channels, 1);

    if (net->training && !net_is_frozen(net, running.tensor)) {
        Statistic statistic = {moments, op_moments(x)};
        APPEND(net->statistics, net->statistic_count) = statistic;
        moments = statistic.of_batch;
    }
    return op_batch_norm(x, affine, moments, activation == RELU);
}

Node *net_layer_norm(Net *net, const char *name, Node *x, float epsilon)
{
    Node *affine = starting_with(net, find_affine(net, name, x->shape.c), 0, x->shape.c, 1);
    return op_layer_norm(x, affine, epsilon);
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
    Found gain = find_tensor(net, name, ".gain", (Shape){1, 1, 1, x->shape.c}, ROLE_OFFSET);
    return op_multiply(x, graph_state(net->graph, gain.tensor));
}

Node *net_drop_path(Net *net, Node *branch, float chance)
{
    if (!net->training || chance == 0)
        return branch;
    Shape shape = {branch->shape.n, 1, 1, MAX_LOTS};
    Node *lots = net->lots_drawn ? graph_find(net->graph, "lots")
                                 : graph_input(net->graph, "lots", shape, TYPE_FLOAT);
    Node *kept = op_step(op_affine(op_channels(lots, net->lots_drawn++, 1), 1, -chance));
    return op_multiply(branch, op_affine(kept, 1 / (1 - chance), 0));
}
