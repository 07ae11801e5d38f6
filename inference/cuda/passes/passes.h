/* The CUDA back end's own passes. A launch costs about as much as a small layer's work, and larger
 * layers are bound by memory, so these make launches fewer and tensors smaller. */
#pragma once

#include "inference/cuda/kernels/chain.h"
#include "inference/cuda/kernels/gate.h"
#include "inference/ops/ops.h"

/* attention.c. Gives attention's gradients two more inputs. The op itself gets the last of them
 * too, and writes it. */

enum {
    ATTENTION_DY = 2,
    ATTENTION_Y,
    ATTENTION_LOG_TOTALS,
};

void graph_link_attention(Graph *graph);

/* gates.c. Both ops take x and its summary, and then the weights of their one or two layers. */

extern const Op spatial_gate_op, channel_gate_op;

void graph_fuse_gates(Graph *graph);

/* optimizer.c. add_squares(x, total) adds the sum of x's squares to a total, if there is one. The
 * blends take a fourth input, a scalar by which the target is scaled before it is perhaps squared.
 */

extern const Op add_squares_op, blend_scaled_op, blend_squared_op;

void graph_gather_optimizer(Graph *graph);

/* chains.c. Turns every function of single elements into a chain, and joins neighbouring chains.
 * A chain starts from its first input, and each binary link takes the next. */

typedef struct {
    Link links[MAX_LINKS];
    int length;
} Chain;

extern const Op chain_op;

void graph_chain(Graph *graph);

/* storage.c. Keeps feature maps, and their gradients, in 16 bits. */
void graph_store_maps_as(Graph *graph, ElementType half);

/* factors.c. Gives the libraries' layers their other factors in 16 bits too. */
void graph_round_factors(Graph *graph, ElementType half);
