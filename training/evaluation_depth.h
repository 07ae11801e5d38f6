/* How well a relative depth map matches the truth. */
#pragma once

#include "imaging/image.h"
#include "training/evaluation.h"

/* Fits scale * predicted + shift to the truth by least squares, and sets the six depth metrics,
 * all over the pixels whose true depth is known (above 0). Without any, they are NaN. The maps have
 * one size. Returns the scale, which is negative if the prediction has near and far reversed. */
double depth_score(const Map *predicted, const Map *truth, double metrics[METRIC_COUNT]);
