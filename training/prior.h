/* Where a "-gpm" model's depth maps come from while it is trained. A run has one source, which is
 * also the one that the model is scored and served with. */
#pragma once

#include "training/corpus.h"
#include "training/train.h"

/* The depth model that was named, or else the start's. Failing those, NULL if every frame comes
 * with a map, or else the shipped one. The caller frees it. */
bool prior_choose_source(const TrainingRequest *request, Model **depth_model, Error *error);

/* Makes way for a depth model's maps. */
void prior_drop_maps(Corpus *corpus);

/* For the control: gives each training frame the map of another, and the model some to keep. */
bool prior_exchange_maps(Corpus *corpus, const bool *held_out, uint64_t seed, const Model *model,
                         Error *error);
