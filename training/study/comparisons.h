/* Whether the arms of a study differ in Dice, pair by pair.
 *
 * There are two questions. Would the difference hold on other frames? Frames are paired for that,
 * each with its mean over the seeds. Would it hold if the models were trained again? Seeds are
 * paired for that. Hundreds of frames can answer the first with confidence for two models that
 * differ only in their seed, so a difference is called clear only if both answers agree. */
#pragma once

#include "training/study/findings.h"

#define VERDICT_CLEAR "clear"
#define VERDICT_THESE_RUNS "these runs only"
#define VERDICT_UNDECIDED "undecided"

/* An array with every pair once, each as the later arm less the earlier. */
json_t *comparisons_json(const Contender *arms, size_t count);
