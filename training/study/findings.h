/* From every frame's scores to what they show: estimates for each arm of a study, and whether the
 * arms differ. `evaluate` is a study of one arm and one seed. docs/studies.md has the format. */
#pragma once

#include "training/study/estimate.h"
#include "training/study/test_set.h"

typedef struct {
    const char *name;
    ScoreGrid scores;
    json_t *facts; /* what else the document says of it: its architecture, cost and runs */
} Contender;

typedef struct {
    const Contender *arms;
    size_t arm_count;
    const TestSet *sets; /* in the order of the arms' grids */
    size_t set_count;
    double threshold;
} Evidence;

/* How the document starts when it is indented by two. */
#define FINDINGS_FORMAT "polypd-study"
#define FINDINGS_SIGNATURE "{\n  \"format\": \"" FINDINGS_FORMAT "\""

json_t *findings_json(const Evidence *evidence);

/* An array, to be released: the data sets and then, if there are several, their mean. */
json_t *findings_parts(const json_t *findings);

/* {"arch", "input_size", "parameters", "gmac"} */
json_t *model_facts(const Model *model);

/* Those of a data set's frames that have masks, from the lowest Dice over all arms and seeds. Fills
 * `frames` with up to `most` of them, and returns how many. */
size_t find_worst_frames(const Evidence *evidence, size_t set, size_t most, size_t *frames);
