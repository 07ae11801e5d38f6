/* A model that is resident on one card, with a recorded plan for each size of batch. */
#pragma once

#include "pipeline/probe.h"

enum {
    REPLICA_LANES = 2 /* batches in flight: one's copies overlap the other's sums */
};

/* There are plans for the smallest batch, its doubles, and the largest. Others are padded. */
typedef struct {
    int smallest, largest;
    size_t frames;    /* how many there are to do, or SIZE_MAX; a few need no second lane or card */
    bool interactive; /* someone waits for each, and may send it again with another prompt */
    bool skips;       /* every frame is prompted */
} Demand;

static inline int demand_lanes(Demand demand)
{
    return demand.frames > (size_t)demand.largest ? REPLICA_LANES : 1;
}

typedef struct Replica Replica;

/* Fails unless every recording gives the probe's answers. */
Replica *replica_create(const Model *model, const Device *card, Demand demand, const Probe *probe,
                        Error *error);
void replica_free(Replica *replica);

const Device *replica_device(const Replica *replica);

/* The lanes and the work of a Batcher whose items are Questions. */
void *replica_lane(Replica *replica, int index);
void replica_answer(void *lane, void *const *questions, int count);
