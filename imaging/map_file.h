/* Files that hold a number for each pixel. On failure there is nothing to free. */
#pragma once

#include "imaging/format.h"
#include "imaging/image.h"
#include "imaging/mask.h"

typedef struct {
    size_t max_pixels;
    float threshold; /* a share of the file's full scale: for 8 bits, 0.5 means above 127 */
    bool graded;     /* the file is known to hold probabilities, however few its levels */
} PredictionOptions;

typedef enum {
    PREDICTION_PLAIN,    /* no level lies between black and its brightest */
    PREDICTION_GRADED,   /* some do */
    PREDICTION_ZERO_ONE, /* taken as a finished mask, though a very faint map looks the same */
} PredictionKind;

/* Another tool's probability map, cut above the threshold. Nothing is stretched. */
bool prediction_read(Bytes file, PredictionOptions options, Mask *mask, PredictionKind *kind,
                     Error *error);

/* A grey depth map. Whole numbers become shares of their full scale, from 0 to 1; floats stay as
 * they are. 0 means unknown, and replaces whatever is negative or not finite. */
bool depth_read(Bytes file, size_t max_pixels, Map *depth, Error *error);
