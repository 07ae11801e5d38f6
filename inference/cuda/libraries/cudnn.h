/* Dense convolutions with a window, and their gradients, on cuDNN.
 *
 * It takes one type for all tensors, so the weights' gradient comes out in 16 bits and is widened.
 * It fuses only the forward direction; whatever else the node asks for is a second launch. */
#pragma once

#include "inference/cuda/libraries/engine.h"
#include "inference/cuda/libraries/layer.h"
#include "inference/cuda/libraries/port.h"

/* A stage's setup. */
typedef struct {
    Layer layer;
    Engine engine;
    Port ports[SLOTS];
    bool finishes;          /* the engine's result is `bare`, and not yet the node's */
    size_t bare, workspace; /* offsets in the scratch */
} Windowed;

/* Whether the node has something to fuse, that cuDNN can. */
bool cudnn_should_fuse(const Stage *stage);
