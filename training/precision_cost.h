/* What the lower precisions cost a model in Dice, which is what `--precision auto` goes by. */
#pragma once

#include "training/validation.h"

enum {
    MAX_COST_FRAMES = 256
};

/* Records the costs in the model, from as few of the frames as settle the matter. They stay unknown
 * if there are no frames, or if the model gives no masks. */
bool precision_costs_measure(Model *model, const Validation *frames, const Device *device,
                             Problems *problems, Error *error);
