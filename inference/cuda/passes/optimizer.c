/* An optimiser does the same few things to each of hundreds of tensors, mostly tiny ones. This pass
 * leaves nothing between those nodes, so that kernels/update.c can do a whole row in one launch.
 *
 * They stay nodes of their own. The layout therefore keeps every gradient until its row begins, and
 * since a row stores nothing in the workspace on the way, they are all still there at its end. */
#include "base/numbers.h"
#include "inference/cuda/passes/passes.h"
#include "inference/passes/passes.h"

const Op add_squares_op = {.name = "add_squares"};
const Op blend_scaled_op = {.name = "blend_scaled", .writes_state = true};
const Op blend_squared_op = {.name = "blend_squared", .writes_state = true};

/* The tensors under a joint norm, and the nodes that add up their squares. */
typedef struct {
    Node **tensors;
    size_t count;
    size_t node_count, first_node;
} Squares;

/* Whether the node, if there is one, adds nothing but squares to the total. */
static bool find_squares(const Movement *movement, const Node *node, Squares *squares)
{
    if (!node)
        return true;
    if (node->op == &constant_op)
        return shape_size(node->shape) == 1 && node->values[0] == 0;
    if (!movement_allows(movement, node) || node->rectify)
        return false;
    squares->node_count++;
    squares->first_node = min_size(squares->first_node, node->index);

    Node *a = node->inputs[0], *b = node->inputs[1], *addend = node->inputs[ADDEND];
    bool scalar = shape_size(node->shape) == 1;
    if (addend && !(scalar && find_squares(movement, addend, squares)))
        return false;
    if (a == b && (node->op == &sum_op || node->op == &multiply_op)) {
        APPEND(squares->tensors, squares->count) = a;
        return true;
    }
    if (node->op == &add_op)
        return scalar && find_squares(movement, a, squares) && find_squares(movement, b, squares);
    return node->op == &sum_op && !b && find_squares(movement, a, squares);
}

/* If the sum's nodes stand together, the last of them are overwritten with the row. */
static void gather_norm(const Movement *movement, Node *total)
{
    Squares squares = {.first_node = total->index};
    size_t end = total->index + 1;
    if (find_squares(movement, total, &squares) && squares.first_node + squares.node_count == end) {
        Node **row = total->graph->nodes + end - squares.count;
        for (size_t i = 0; i < squares.count; i++) {
            *row[i] = (Node){total->graph, row[i]->index, .op = &add_squares_op,
                             .inputs = {squares.tensors[i], i > 0 ? row[i - 1] : NULL},
                             .shape = total->shape};
        }
    }
    free(squares.tensors);
}

/* Of two values that no write can change, so that it may be worked out again at any later time. */
static bool is_product(const Node *node)
{
    return node->op == &multiply_op && !node->inputs[ADDEND] && !node->rectify &&
           !node_own_values(node->inputs[0]) && !node_own_values(node->inputs[1]);
}

static void absorb_clipping(Node *blend)
{
    const Node *target = blend->inputs[1];
    bool squared = is_product(target) && target->inputs[0] == target->inputs[1];
    const Node *clipped = squared ? target->inputs[0] : target;
    if (is_product(clipped) && shape_size(clipped->inputs[1]->shape) == 1) {
        blend->op = squared ? &blend_squared_op : &blend_scaled_op;
        blend->inputs[1] = clipped->inputs[0];
        blend->inputs[3] = clipped->inputs[1];
    }
}

static void gather_node(const Movement *movement, Node *node)
{
    if (node->op == &sqrt_op && shape_size(node->shape) == 1)
        gather_norm(movement, node->inputs[0]);
    else if (node->op == &blend_op)
        absorb_clipping(node);
}

void graph_gather_optimizer(Graph *graph)
{
    graph_rewrite(graph, gather_node);
}
