/* The way of a frame, from a file's bytes to its polyps.
 *
 *     decode -> crop to the field of view -> squeeze to the input -> network -> runs -> polyps
 *
 * The service, the commands and the trainer's validation all come through segmenter_run(), so a
 * reported score is the score that users get. */
#pragma once

#include "imaging/frame.h"
#include "models/model.h"
#include "pipeline/result.h"

typedef struct Segmenter Segmenter;

typedef enum {
    SEGMENTER_BULK,        /* every frame runs on its caller's thread */
    SEGMENTER_INTERACTIVE, /* also prepared to give a lone frame all of the device's threads */
} SegmenterUse;

/* Compiles and warms up. The model must outlive the segmenter, and keep its weights meanwhile. */
Segmenter *segmenter_create(const Model *model, const Device *device, SegmenterUse use);
void segmenter_free(Segmenter *segmenter);

bool segmenter_has_depth(const Segmenter *segmenter);

typedef enum {
    WANT_DEPTH = 1 << 0,
    WANT_PROBABILITY = 1 << 1,
    WANT_OVERLAY = 1 << 2,
} Wanted;

typedef struct {
    float threshold; /* foreground is a probability above this; from 0 to 1 */
    size_t min_area; /* smaller regions are dropped */
    Crop crop;
    size_t max_pixels;
    unsigned wanted;       /* Wanted flags */
    Bytes ground_truth;    /* a mask file to score against, unless its data is NULL */
    Foreground foreground; /* of the ground truth */
    bool alone;            /* no other frame is waiting, so this one may take every core */
} SegmentOptions;

#define SEGMENT_DEFAULTS ((SegmentOptions){.threshold = 0.5f, .max_pixels = DEFAULT_MAX_PIXELS})

/* Any number of threads may call this at once. It fails as the readers of imaging/format.h do, with
 * "ground truth: " before what concerns that file, or with ERROR_USAGE for a threshold out of range
 * or for depth from a model that has none. On failure the result is zeroed. */
bool segmenter_run(Segmenter *segmenter, Bytes file, const SegmentOptions *options,
                   Segmentation *result, Error *error);

/* An upper bound on the memory that such a call and its result take, to admit requests by.
 * `truth` is read only if the options have a ground truth. */
size_t segment_memory_bound(const ImageInfo *frame, const ImageInfo *truth,
                            const SegmentOptions *options);
