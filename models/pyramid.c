/* A feature pyramid, the lightest decoder: enlarge, add the next finer map, convolve. */
#include "base/numbers.h"
#include "models/modules.h"

void pyramid_project(Net *net, Node *const maps[SKIPS], const int channels[SKIPS],
                     Node *projected[SKIPS])
{
    for (int i = 0; i < SKIPS; i++) {
        size_t outer = net_enter(net, "%d", i);
        projected[i] = net_convolution_norm(net, "project", maps[i], (Layer){channels[i]}, RELU);
        net_leave(net, outer);
    }
}

Node *pyramid_decode(Net *net, Node *const maps[SKIPS])
{
    Node *x = maps[SKIPS - 1];
    for (int i = SKIPS - 2; i >= 0; i--) {
        size_t outer = net_enter(net, "%d", i);
        x = op_add(op_resize(x, maps[i]->shape.h, maps[i]->shape.w), maps[i]);
        x = net_convolution_norm(net, "merge", x, (Layer){maps[max_int(i - 1, 0)]->shape.c, 3},
                                 RELU);
        net_leave(net, outer);
    }
    return net_convolution(net, "head", x, (Layer){1, .bias = true});
}
