/* Training's share of the CUDA back end's shared object: augmentation as nodes of a step's graph.
 * The examples stay on the card for as long as the plan, and a batch is made there from its draws.
 */
#pragma once

#include "inference/cuda/loader.h"
#include "training/draw.h"
#include "training/example.h"

typedef struct {
    bool (*has_bf16)(const Device *device);
    size_t (*memory)(const Device *device); /* in bytes, free or not */

    /* Each adds nodes, for square maps of this size. The examples must outlive the compiling. */
    Node *(*warp)(Node *draws, Examples examples, int size);
    Node *(*depths)(Node *draws, Examples examples, int size);
    Node *(*masks)(Node *warped, int size);
    Node *(*images)(Node *warped, Node *draws);
} CudaTraining;

/* Only once a card is open. */
static inline const CudaTraining *cuda_training(void)
{
    return cuda_symbol("polypd_cuda_training");
}

/* The input named "draws": a Draw for each place. */
static inline Node *graph_draws(Graph *graph, int batch)
{
    return graph_input(graph, "draws", (Shape){batch, 1, 1, sizeof(Draw)}, TYPE_BYTE);
}
