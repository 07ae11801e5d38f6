/* A run of pointwise ops becomes one kernel, which carries each value through them in a register.
 * That fuses a gate's sigmoid with its product, most of each loss, and their gradients. */
#include "inference/cuda/passes/passes.h"
#include "inference/passes/passes.h"

const Op chain_op = {.name = "chain", .pointwise = true};

static const struct {
    const Op *op;
    Function function, swapped; /* for when the running value is the second operand */
} functions[] = {
    {&affine_op, FUNCTION_AFFINE},
    {&relu_op, FUNCTION_RELU},
    {&step_op, FUNCTION_STEP},
    {&abs_op, FUNCTION_ABS},
    {&sigmoid_op, FUNCTION_SIGMOID},
    {&softplus_op, FUNCTION_SOFTPLUS},
    {&exp_op, FUNCTION_EXP},
    {&log_op, FUNCTION_LOG},
    {&sqrt_op, FUNCTION_SQRT},
    {&gelu_op, FUNCTION_GELU},
    {&expand_op, FUNCTION_COPY},
    {&add_op, FUNCTION_ADD, FUNCTION_ADD},
    {&subtract_op, FUNCTION_SUBTRACT, FUNCTION_SUBTRACT_FROM},
    {&multiply_op, FUNCTION_MULTIPLY, FUNCTION_MULTIPLY},
    {&divide_op, FUNCTION_DIVIDE, FUNCTION_DIVIDE_INTO},
    {&gelu_gradient_op, FUNCTION_GELU_SLOPE_TIMES, FUNCTION_TIMES_GELU_SLOPE},
};

typedef struct {
    Chain chain;
    Node *operands[MAX_OPERANDS];
    int operand_count;
} Draft;

static Draft draft_from(const Node *chain)
{
    Draft draft = {*(const Chain *)chain->parameters};
    for (int k = 0; k < MAX_OPERANDS && chain->inputs[k]; k++)
        draft.operands[draft.operand_count++] = chain->inputs[k];
    return draft;
}

static bool append(Draft *draft, Link link, Node *operand)
{
    if (draft->chain.length == MAX_LINKS || (operand && draft->operand_count == MAX_OPERANDS))
        return false;
    draft->chain.links[draft->chain.length++] = link;
    if (operand)
        draft->operands[draft->operand_count++] = operand;
    return true;
}

/* The draft so far computes the node's input number `running`. */
static bool append_node(Draft *draft, const Node *node, size_t row, int running)
{
    Link link = {running == 0 ? functions[row].function : functions[row].swapped};
    if (node->op == &affine_op) {
        const Affine *affine = node->parameters;
        link = (Link){FUNCTION_AFFINE, affine->scale, affine->shift};
    }
    return append(draft, link, node->inputs[1 - running]) &&
           (!node->inputs[ADDEND] || append(draft, (Link){FUNCTION_ADD}, node->inputs[ADDEND]));
}

static Draft draft_node(const Movement *movement, const Node *node, size_t row)
{
    for (int running = 0; running < 2 && node->inputs[running]; running++) {
        const Node *input = node->inputs[running];
        if (input->op != &chain_op || !movement_allows(movement, input))
            continue;
        Draft draft = draft_from(input);
        if (append_node(&draft, node, row, running))
            return draft;
    }
    Draft draft = {.operands = {node->inputs[0]}, .operand_count = 1};
    append_node(&draft, node, row, 0);
    return draft;
}

static void chain_node(const Movement *movement, Node *node)
{
    for (size_t row = 0; row < COUNT_OF(functions); row++) {
        if (functions[row].op != node->op)
            continue;
        Draft draft = draft_node(movement, node, row);
        Node chain = {.op = &chain_op, .parameters = &draft.chain, .shape = node->shape};
        for (int k = 0; k < draft.operand_count; k++)
            chain.inputs[k] = draft.operands[k];
        node_become(node, graph_add(node->graph, chain, sizeof(Chain)));
        return;
    }
}

void graph_chain(Graph *graph)
{
    graph_rewrite(graph, chain_node);
}
