/* Other models label the frames, once, before the first step. Running a teacher on every augmented
 * view instead would cost a small student fifteen times its own training. */
#pragma once

#include "models/model.h"
#include "training/corpus.h"

typedef struct {
    const Model *of_masks; /* its probabilities become the masks of frames that have none ... */
    float share;           /* ... and this share of the others' */
    const Model *of_depth; /* its maps go to frames that have none */
    bool for_prior; /* and are just what a "-gpm" model of the input size would get from it */
} Teachers;

/* Either teacher may be NULL. Frames that came with depth are synthetic, and keep their labels. */
bool corpus_teach(Corpus *corpus, Teachers teachers, const Device *device,
                  const CorpusOptions *options, Error *error);
