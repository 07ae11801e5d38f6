/* A model on every card that may serve it, behind one queue. Any number of threads may ask. */
#pragma once

#include "pipeline/replica.h"

typedef struct Cards Cards;

/* A card that fails, or that disagrees with the CPU, fails it all; but if the device is automatic,
 * it is left out with a warning. An automatic precision falls back on fp32 before giving up. */
Cards *cards_create(const Model *model, const Device *device, Demand demand, Error *error);
void cards_free(Cards *cards);

int cards_count(const Cards *cards);
const Device *cards_first(const Cards *cards);

/* How many frames can be in flight. */
int cards_capacity(const Cards *cards);

/* Fails for good once any card has. */
bool cards_check(const Cards *cards, Error *error);

/* The caller frees the answer. */
bool cards_ask(Cards *cards, Question *question, Error *error);
