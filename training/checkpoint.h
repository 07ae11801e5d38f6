/* An unfinished run on disk: safetensors that hold the model's whole state, and the best model so
 * far under "best.". Its metadata has the format's version, and two JSON objects: "run", which
 * says what is being trained, and "tally", which says how far that has come. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "inference/graph/state.h"
#include "training/schedule.h"

/* All that the loop remembers outside the model. */
typedef struct {
    int steps;
    double seconds;                       /* spent training, over all sittings */
    double loss_sum, mask_sum, depth_sum; /* over the latest epoch's steps so far */
    double start_score, best_score;       /* on validation; NaN until measured */
    int best_epoch;
    Plateau plateau;
} Tally;

typedef struct {
    const char *path;
    const json_t *run;
    Tally *tally;
    State *state;
    State *best; /* NULL in a run without validation */
} Checkpoint;

bool checkpoint_save(const Checkpoint *checkpoint, Error *error);

/* Fills the tally and the states. The checkpoint of another run is ERROR_CONFLICT. */
bool checkpoint_load(const Checkpoint *checkpoint, Error *error);

/* Its "run", for the caller to release; NULL if there is none that can be read. */
json_t *checkpoint_read_run(const char *path);

/* Whether two "run" objects are equal. If not, the error says where they differ. */
bool run_matches(const json_t *earlier, const json_t *now, Error *error);
