/* A plan for the CPU that any number of threads may run at once, each in a borrowed workspace. */
#pragma once

#include "inference/plan.h"

typedef struct Network Network;

/* Takes the plan. */
Network *network_create(Plan *plan);
void network_free(Network *network);

const Plan *network_plan(const Network *network);

Workspace *network_borrow(Network *network);
void network_return(Network *network, Workspace *workspace);
