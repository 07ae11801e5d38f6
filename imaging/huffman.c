/* Huffman's method joins the two lightest nodes until one is left. With the leaves sorted, joined
 * nodes come out sorted too, so the lightest is always at the head of one of two queues. */
#include "imaging/huffman.h"

#include <stdbool.h>
#include <stdlib.h>

typedef struct {
    uint64_t weight;
    int symbol, parent, depth;
} TreeNode;

static int lighter_first(const void *a, const void *b)
{
    const TreeNode *first = a, *second = b;
    if (first->weight != second->weight)
        return first->weight < second->weight ? -1 : 1;
    return first->symbol - second->symbol;
}

/* Returns the depth of the tree, whose deepest leaf is the lightest. */
static int grow_tree(TreeNode *nodes)
{
    const int leaves = HUFFMAN_SYMBOLS;
    int root = 2 * leaves - 2, next_leaf = 0, next_joined = leaves;
    for (int parent = leaves; parent <= root; parent++) {
        nodes[parent] = (TreeNode){0};
        for (int child = 0; child < 2; child++) {
            bool leaf =
                next_leaf < leaves &&
                (next_joined == parent || nodes[next_leaf].weight <= nodes[next_joined].weight);
            TreeNode *lightest = &nodes[leaf ? next_leaf++ : next_joined++];
            lightest->parent = parent;
            nodes[parent].weight += lightest->weight;
        }
    }
    for (int i = root - 1; i >= 0; i--)
        nodes[i].depth = nodes[nodes[i].parent].depth + 1;
    return nodes[0].depth;
}

/* Codes count upwards by length, and within a length by symbol. */
static void assign_bits(Codeword *code)
{
    uint32_t next[HUFFMAN_LONGEST + 2] = {0};
    for (int symbol = 0; symbol < HUFFMAN_SYMBOLS; symbol++)
        next[code[symbol].length + 1]++;
    for (int length = 1; length <= HUFFMAN_LONGEST; length++)
        next[length] = 2 * (next[length] + next[length - 1]);
    for (int symbol = 0; symbol < HUFFMAN_SYMBOLS; symbol++)
        code[symbol].bits = reverse_bits(next[code[symbol].length]++, code[symbol].length);
}

void huffman_build(const uint64_t weights[HUFFMAN_SYMBOLS], Codeword code[HUFFMAN_SYMBOLS])
{
    TreeNode nodes[2 * HUFFMAN_SYMBOLS];
    for (int symbol = 0; symbol < HUFFMAN_SYMBOLS; symbol++)
        nodes[symbol] = (TreeNode){weights[symbol], symbol};
    qsort(nodes, HUFFMAN_SYMBOLS, sizeof *nodes, lighter_first);

    /* Evening out the weights makes the tree shallower. */
    while (grow_tree(nodes) > HUFFMAN_LONGEST) {
        for (int i = 0; i < HUFFMAN_SYMBOLS; i++)
            nodes[i].weight = (nodes[i].weight + 1) / 2;
    }
    for (int i = 0; i < HUFFMAN_SYMBOLS; i++)
        code[nodes[i].symbol].length = nodes[i].depth;
    assign_bits(code);
}
