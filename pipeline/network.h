/* A model, compiled, that any number of threads may run at once. */
#pragma once

#include "imaging/image.h"
#include "models/model.h"

typedef struct Network Network;

/* Every run takes the device's threads. Compiles and warms up. */
Network *network_create(const Model *model, const Device *device);
void network_free(Network *network);

bool network_has_depth(const Network *network);

/* One caller's turn at the network: fill the input, run, read the outputs, and give it back. */
typedef struct {
    Network *network;
    Workspace *workspace;
    Image input;
} Turn;

Turn network_take_turn(Network *network);
void turn_run(const Turn *turn);
void turn_end(Turn *turn);

/* "logits" or "depth". It belongs to the turn. */
Map turn_output(const Turn *turn, const char *name);
