/* A model, compiled for the CPU, that any number of threads may run at once. */
#pragma once

#include "models/model.h"
#include "pipeline/answer.h"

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

/* It belongs to the turn. */
Answer turn_answer(const Turn *turn);
