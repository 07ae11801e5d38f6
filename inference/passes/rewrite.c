/* The walk that every fusing pass makes. */
#include "inference/graph/op.h"
#include "inference/passes/passes.h"

bool movement_allows(const Movement *movement, const Node *producer)
{
    return movement->readers[producer->index] == 1 && producer->index > movement->last_write;
}

void graph_rewrite(Graph *graph, void rewrite(const Movement *movement, Node *node))
{
    graph_prune(graph);
    int *readers = graph_count_readers(graph);
    Movement movement = {readers};
    for (size_t i = 0, count = graph->count; i < count; i++) {
        Node *node = graph->nodes[i];
        rewrite(&movement, node);
        if (node->op->writes_state)
            movement.last_write = i;
    }
    free(readers);
    graph_prune(graph);
}
