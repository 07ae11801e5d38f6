/* Several models as one, whose probabilities are the mean of theirs. It is one graph like any other
 * model's, and so can be served, scored, timed and exported; but it has no weight file. */
#pragma once

#include "models/model.h"

#define ENSEMBLE_FLIPS "flips" /* in a name, as in "a+b+flips" */

enum {
    MAX_MEMBERS = 16
};

/* Takes the array and the members, whatever the outcome. With `flips`, each also sees the frame's
 * three mirror images. Its depth is that of the first member that has any. */
Model *ensemble_create(Model **members, size_t count, bool flips, Error *error);
