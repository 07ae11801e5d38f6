/* A library can refuse to launch what its own heuristics have offered. In a run that would fail the
 * card, so each choice is first tried once, on memory of its own, while there is still another. */
#pragma once

#include "inference/cuda/card.h"

/* The memory that a library is given at each call. To cuDNN, a slot is also its tensor's id. */
typedef enum {
    SLOT_WORKSPACE,

    SLOT_FIRST, /* a layer's first two inputs */
    SLOT_SECOND,
    SLOT_RESULT,
    SLOT_BIAS,
    SLOT_ADDEND,

    SLOT_Q, /* of attention: see kernels/attention.h */
    SLOT_K,
    SLOT_V,
    SLOT_Y,
    SLOT_DQ,
    SLOT_DK,
    SLOT_DV,
    SLOT_DY,
    SLOT_LOG_TOTALS,
    SLOT_EXPECTED,
    SLOT_SCALE,
    SLOT_ONE,

    SLOTS,
} Slot;

/* Enqueues the choice on the card's own stream, and returns whether the library took it. */
typedef bool Attempt(const void *choice, Card *card, void *const addresses[SLOTS]);

/* A slot of no bytes gets no address. On a card that is only described, everything passes. */
bool trial_passes(Card *card, Attempt *attempt, const void *choice, const size_t bytes[SLOTS]);
