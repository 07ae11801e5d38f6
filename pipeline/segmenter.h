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
#include "pipeline/user_prompt.h"

typedef struct Segmenter Segmenter;

/* These compile and warm up, and on a card compare its answers with the CPU's. If that fails, the
 * CPU stands in for an automatic device. The model must outlive the segmenter, and keep its weights
 * meanwhile.
 *
 * This one is for a list of frames. A card gets one size of batch, so that nothing else has to be
 * prepared, and no result depends on which frames happened to meet. */
Segmenter *segmenter_for_list(const Model *model, const Device *device, size_t frames,
                              Error *error);

/* The same, for frames that may have prompts. It fails for a model that takes none. */
Segmenter *segmenter_for_prompted_list(const Model *model, const Device *device, size_t frames,
                                       Error *error);

/* This one answers a lone frame as soon as it can: with all of the CPU's threads, or in a batch of
 * one. It takes prompts if the model does, and remembers such frames for a while: see sight.h.
 * `largest_batch` is at most MAX_BATCH. */
Segmenter *segmenter_for_service(const Model *model, const Device *device, int largest_batch,
                                 Error *error);
void segmenter_free(Segmenter *segmenter);

/* Where it runs: the CPU, or the first of its cards. */
const Device *segmenter_device(const Segmenter *segmenter);
int segmenter_cards(const Segmenter *segmenter);

/* How many threads keep it busy: one for each core, and one for each frame that its cards hold. */
int segmenter_callers(const Segmenter *segmenter);

/* Fails for good once a card has. */
bool segmenter_check(const Segmenter *segmenter, Error *error);

bool segmenter_has_masks(const Segmenter *segmenter);

/* Whether every frame must come with a depth map. A service's segmenter also takes one in place of
 * what its depth model would estimate. */
bool segmenter_needs_depth(const Segmenter *segmenter);
bool segmenter_has_depth(const Segmenter *segmenter);

typedef enum {
    WANT_DEPTH = 1 << 0,
    WANT_PROBABILITY = 1 << 1,
    WANT_OVERLAY = 1 << 2,

    /* The mask stays empty. A model without masks refuses callers who would read that as "no
     * polyp". */
    WITHOUT_MASK = 1 << 3,
    WANT_DEPTH_ALONE = WANT_DEPTH | WITHOUT_MASK,
} Wanted;

typedef struct {
    float threshold; /* foreground is a probability above this; from 0 to 1 */
    size_t min_area; /* smaller regions are dropped */
    Crop crop;
    size_t max_pixels;
    unsigned wanted;       /* Wanted flags */
    Bytes ground_truth;    /* a mask file to score against, unless its data is NULL */
    Foreground foreground; /* of the ground truth */
    Bytes depth;           /* a depth map's file as GPM's prior, unless its data is NULL */
    UserPrompt prompt;     /* if given, the result holds only the polyp that is meant */
    bool alone;            /* no other frame is waiting, so this one may take every core */
} SegmentOptions;

#define SEGMENT_DEFAULTS ((SegmentOptions){.threshold = 0.5f, .max_pixels = DEFAULT_MAX_PIXELS})

/* Any number of threads may call this at once. It fails as the readers of imaging/format.h do, with
 * "ground truth: " before what concerns that file, or with ERROR_USAGE for a threshold out of
 * range, a bad prompt, or what the model cannot give, or as segmenter_check() does. On failure the
 * result is zeroed. */
bool segmenter_run(Segmenter *segmenter, Bytes file, const SegmentOptions *options,
                   Segmentation *result, Error *error);

/* An upper bound on the memory that such a call and its result take, to admit requests by.
 * `truth` and `depth` are read only if the options have those files. */
size_t segment_memory_bound(const ImageInfo *frame, const ImageInfo *truth, const ImageInfo *depth,
                            const SegmentOptions *options);
