/* The layers that architectures are written in.
 *
 * A layer names its tensors of state within the current scope, such as "trunk.blocks.0.1.conv". The
 * first build of a model creates and initialises them; every later one finds them. */
#pragma once

#include "base/random.h"
#include "inference/ops/ops.h"
#include "models/model.h"

#define TRUNK_SCOPE "trunk"

/* A norm's running moments, and this batch's, for the trainer to blend into them. */
typedef struct {
    Node *running, *of_batch;
} Statistic;

struct Net {
    Graph *graph;
    const State *state;
    const Model *model;
    ModelOptions options;
    Node *prior; /* the depth map of a "-gpm" variant, for gpm_refine(); else NULL */

    State *new_state; /* the same, while tensors that it lacks are being created */
    uint64_t seed;
    bool blank; /* they are left unset */
    int layer;  /* of the tensors to come; a trunk counts it up */

    bool training;     /* norms use the moments of the batch, unless they are frozen */
    int frozen_layers; /* the trunk's lowest */
    Statistic *statistics;
    size_t statistic_count;
    int lots_drawn; /* by net_drop_path() */

    char scope[128];
};

/* Starts the model's graph, and adds its input and its network. The caller takes the graph. */
Heads net_build(Net *net, const Model *model, int batch);

/* The same, in the graph of images that are already there: bytes, or floats in 0..1. A "-gpm"
 * variant takes the net's prior if there is one, or else its depth model's, or else a new input. */
Heads net_build_on(Net *net, const Model *model, Node *images);

/* Adds the input "prior". */
Node *net_prior_input(const Net *net);

/* Images as floats in 0..1. */
Node *unit_images(Node *images);

/* Another model within this one's graph, for inference. The images, and the prior if there is one,
 * are brought to its sizes. */
Heads build_within(const Model *model, Node *images, Node *prior);

/* Opens a scope within the current one, until the matching net_leave. */
size_t net_enter(Net *net, const char *format, ...) PRINTF_LIKE(2);
void net_leave(Net *net, size_t outer);

/* A published number of channels, at the model's width. */
int net_channels(const Net *net, int published);

bool is_trunk_name(const char *name);
bool net_is_frozen(const Net *net, const Tensor *tensor);

typedef struct {
    int channels;
    int size, stride; /* 0 means 1; the padding keeps the size at stride 1 */
    bool depthwise;   /* and then the channels are the input's */
    bool bias;
    bool unpadded;
} Layer;

Node *net_convolution(Net *net, const char *name, Node *x, Layer layer);

/* A 1x1 convolution with a bias. */
Node *net_linear(Net *net, const char *name, Node *x, int channels);

/* Enlarges by the stride. */
Node *net_transposed_convolution(Net *net, const char *name, Node *x, Layer layer);

/* A layer's tensors, for one that is applied in some other way. */
Node *net_weights(Net *net, const char *name, Shape shape);
Node *net_bias(Net *net, const char *name, int channels);

/* A trained tensor of exactly that name, without weight decay. */
Node *net_offsets(Net *net, const char *name, Shape shape, float start);

/* Likewise, with each value's start from a function. */
Node *net_drawn_offsets(Net *net, const char *name, Shape shape,
                        float start(Random *random, Shape at));

typedef enum {
    LINEAR,
    RELU,
} Activation;

Node *net_batch_norm(Net *net, const char *name, Node *x, Activation activation);

Node *net_layer_norm(Net *net, const char *name, Node *x, float epsilon);

/* "conv" and "bn", in a scope of that name. */
Node *net_convolution_norm(Net *net, const char *name, Node *x, Layer layer, Activation activation);

/* Scales each channel by a learned factor that starts at zero. */
Node *net_gain(Net *net, const char *name, Node *x);

/* In training, drops a frame's residual branch by that chance, and makes up for it in the others.
 * The graph then has the input "lots", which the trainer fills with numbers from 0 to 1. */
Node *net_drop_path(Net *net, Node *branch, float chance);
