/* The depth map of a "-gpm" model that has no depth model to ask. */
#pragma once

#include "imaging/frame.h"
#include "models/model.h"

/* From a file of the frame's own size, cut to its field of view. */
bool prior_read(const Model *model, Bytes file, size_t max_pixels, const Frame *frame, Map *prior,
                Error *error);

/* For the control: one of the training frames' maps that it keeps. One input always gets the same.
 */
Map prior_of_another_frame(const Model *model, const Image *input);
