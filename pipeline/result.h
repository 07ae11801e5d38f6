/* What is known about one frame. Every map and coordinate is at the frame's own size, upright. */
#pragma once

#include "imaging/image.h"
#include "imaging/mask_file.h"
#include "imaging/scores.h"

enum {
    MAX_POLYPS = 100
};

typedef struct {
    float score; /* the mean probability of its pixels */
    size_t area;
    Rect box;
    Mask mask; /* one region: see mask_polygon() and coco_rle_encode() */
} Polyp;

/* How far, in pixels, a polyp's polygon may stray from its mask. */
#define POLYGON_TOLERANCE 1.0f

typedef enum {
    STAGE_DECODE,  /* the frame, its field of view and the ground truth */
    STAGE_PREPARE, /* resizing to the network's input */
    STAGE_NETWORK,
    STAGE_PROMPT,  /* recognising the file, and the decoder for prompts */
    STAGE_OUTLINE, /* mask, polyps and scores */
    STAGE_MAPS,
    STAGE_COUNT,
} Stage;

extern const char *const stage_names[STAGE_COUNT];

typedef struct {
    Size size;
    Rect field_of_view; /* outside it the mask, probability and depth are 0 */

    Mask mask;     /* exactly the union of the polyps */
    Polyp *polyps; /* best score first */
    size_t polyp_count;

    bool scored; /* whether there was a ground truth, and so the next two are set */
    Scores scores;
    MaskNotes truth_notes; /* its warnings are also among those below */

    /* Each is NULL unless it was asked for. */
    uint8_t *probability; /* [height, width], 255 for certain */
    uint16_t *depth;      /* [height, width], relative: from 1, and 65535 for the farthest */
    Image overlay;

    Warnings warnings;
    double seconds[STAGE_COUNT];
} Segmentation;

/* Leaves a zeroed record, which may be freed again. */
void segmentation_free(Segmentation *result);
