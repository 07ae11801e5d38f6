/* The heads of both shipped models: one set of features feeds two pyramids. The narrow one
 * estimates depth, which guides the other's skips through GPM before they are decoded into the
 * mask. */
#include "models/modules.h"

enum {
    PRIOR_CHANNELS = 32
};

Heads guided_heads(Net *net, Node *const features[SKIPS], GuidedWidths widths)
{
    Heads heads = {0};
    size_t outer = net_enter(net, "depth");
    pyramid_project(net, features, widths.depth, heads.skips);
    heads.log_depth = pyramid_decode(net, heads.skips);
    net_leave(net, outer);

    net_enter(net, "mask");
    pyramid_project(net, features, widths.mask, heads.skips);
    gpm_refine(net, (Gpm){PRIOR_CHANNELS, .residual = true}, op_exp(heads.log_depth), heads.skips);
    heads.logits = pyramid_decode(net, heads.skips);
    net_leave(net, outer);
    return heads;
}
