/* What a run does differently on a card. */
#pragma once

#include "training/step.h"

/* Whether the device is a card that can train in bf16. */
bool card_trains_bf16(const Device *device);

/* Makes the examples resident if the card has room for them, and logs how it will train. */
void card_choose_options(const Device *device, Examples examples, StepOptions *options);
