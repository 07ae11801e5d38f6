/* The Geometric Prior-guided Module, from "Learning with Geometric Priors in U-Net Variants".
 *
 * The depth map is embedded as D, with K channels on the grid of the deepest skip. Then for each
 * skip F, in the model's order, with every U an attention unit of its own:
 *
 *     D' = U(D)                                                              self-update
 *     G  = U(enlarge(D'))            F' = U(U(F))                            cross-update
 *     Fe = G softmax(F'^T G / sqrt(P))^T + F'          the refined skip
 *     D  = D' + U(shrink(Fe))                          the next stage's D    self-update
 *
 * The paper publishes no code and leaves three things open. The similarity is taken between
 * channels, summed over the P pixels, because one between pixels would cost a thousand times what
 * the paper reports. It is scaled by P, which keeps the softmax from saturating on large maps. And
 * where F is not K wide, a 1x1 convolution ends the last line. */
#include <math.h>

#include "base/numbers.h"
#include "models/modules.h"

enum {
    SPATIAL_KERNEL = 7,
    CHANNEL_REDUCTION = 16,
};

/* Where to look. */
Node *gate_pixels(Net *net, Node *x)
{
    Node *summary = op_mean_max(x, OVER_CHANNELS);
    Node *score = net_convolution(net, "spatial", summary, (Layer){1, SPATIAL_KERNEL});
    return op_multiply(x, op_sigmoid(score));
}

/* What to look at. The mean and the maximum pass through the same layers, as two pixels. */
Node *gate_channels(Net *net, Node *x)
{
    int channels = x->shape.c, hidden = max_int(channels / CHANNEL_REDUCTION, 1);
    Node *summary = op_mean_max(x, OVER_PIXELS);
    Node *squeezed = op_relu(net_convolution(net, "squeeze", summary, (Layer){hidden}));
    Node *scores = net_convolution(net, "excite", squeezed, (Layer){channels});
    return op_multiply(x, op_sigmoid(op_sum(scores, (Shape){x->shape.n, 1, 1, channels})));
}

static Node *attention_unit(Net *net, const char *name, Node *x)
{
    size_t outer = net_enter(net, "%s", name);
    x = gate_channels(net, gate_pixels(net, x));
    net_leave(net, outer);
    return x;
}

static Node *cross_update(Net *net, Node *skip, Node *prior)
{
    int height = skip->shape.h, width = skip->shape.w;
    Node *geometry = attention_unit(net, "geometry", op_resize(prior, height, width));
    Node *features = attention_unit(net, "features2", attention_unit(net, "features1", skip));
    Node *similarity = op_matmul(features, geometry, MATMUL_AT_B);
    Node *map = op_softmax(op_affine(similarity, 1 / sqrtf(height * width), 0));
    return op_add(op_matmul(geometry, map, MATMUL_A_BT), features);
}

static Node *self_update(Net *net, Node *prior, Node *refined)
{
    Shape grid = prior->shape;
    Node *texture = attention_unit(net, "texture", op_resize(refined, grid.h, grid.w));
    if (texture->shape.c != grid.c)
        texture = net_convolution(net, "project", texture, (Layer){grid.c, .bias = true});
    return op_add(prior, texture);
}

void gpm_refine(Net *net, Gpm gpm, Node *depth, Node *skips[SKIPS])
{
    size_t outer = net_enter(net, "gpm");
    Shape grid = skips[SKIPS - 1]->shape;
    Node *prior = op_resize(op_stretch(depth), grid.h, grid.w);
    prior = op_relu(net_convolution(net, "embed", prior, (Layer){gpm.channels, 3, .bias = true}));

    for (int stage = 0; stage < SKIPS; stage++) {
        int i = net->options.gpm_order == GPM_DEEPEST_FIRST ? SKIPS - 1 - stage : stage;
        size_t module = net_enter(net, "%d", i);
        prior = attention_unit(net, "prior", prior);
        Node *refined = cross_update(net, skips[i], prior);
        if (stage < SKIPS - 1) /* after the last stage nothing would read it */
            prior = self_update(net, prior, refined);
        skips[i] = gpm.residual ? op_add(skips[i], net_gain(net, "residual", refined)) : refined;
        net_leave(net, module);
    }
    net_leave(net, outer);
}
