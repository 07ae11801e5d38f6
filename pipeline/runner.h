/* Where a model's network runs: on the CPU's cores, or on cards. Any number of threads may ask. */
#pragma once

#include "pipeline/replica.h"

typedef struct Runner Runner;

/* The CPU stands in for an automatic device that cannot run the model. */
Runner *runner_create(const Model *model, const Device *device, Demand demand, Error *error);
void runner_free(Runner *runner);

const Device *runner_device(const Runner *runner);
int runner_cards(const Runner *runner);
int runner_callers(const Runner *runner);
bool runner_check(const Runner *runner, Error *error);

/* Callers may outnumber the cores, so each holds one while it works. */
void runner_take_core(Runner *runner);
void runner_return_core(Runner *runner);

/* For a caller that holds a core, which others may use while it waits for a card. One that is
 * `alone` may get every core. */
bool runner_ask(Runner *runner, Question *question, bool alone, Error *error);
