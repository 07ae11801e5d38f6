/* What a run does differently on a card. */
#pragma once

#include "training/step.h"

/* What a step runs in on this device, which may be the CPU. "auto" is bf16 only on a card that has
 * it, and a card that has not trains in fp32 whatever is asked, with a warning. */
Precision training_precision(const Device *device);

/* Makes the examples resident if the card has room for them, and logs how it will train. The
 * device's precision is settled. */
void card_choose_options(const Device *device, Examples examples, StepOptions *options);
