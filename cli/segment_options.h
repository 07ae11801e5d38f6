/* The options that `segment` and `evaluate` share with POST /segment. */
#pragma once

#include "cli/options.h"
#include "pipeline/segmenter.h"

/* In the types that options are parsed into. */
typedef struct {
    double threshold;
    int min_area, crop, max_pixels;
} FrameArguments;

enum {
    MOST_PIXELS = 1000 * 1000 * 1000
};

#define FRAME_DEFAULTS \
    ((FrameArguments){.threshold = SEGMENT_DEFAULTS.threshold, .max_pixels = DEFAULT_MAX_PIXELS})

/* Rows for a table of options. */
// clang-format off
#define FRAME_OPTIONS(arguments) \
    {"threshold", "P", "the probability above which a pixel is polyp (default: 0.5)", \
     .number = &(arguments).threshold, .min = 0, .max = 1}, \
    {"min-area", "PIXELS", "drop smaller regions", \
     .integer = &(arguments).min_area, .min = 0, .max = MOST_PIXELS}, \
    {"crop", "HOW", "auto (the default: to the endoscope's field of view) or none", \
     .choice = &(arguments).crop, .choices = crop_names}, \
    {"max-pixels", "N", "refuse larger pictures (default: 64000000)", \
     .integer = &(arguments).max_pixels, .min = 1, .max = MOST_PIXELS}
// clang-format on

static inline SegmentOptions segment_options(FrameArguments arguments)
{
    SegmentOptions options = SEGMENT_DEFAULTS;
    options.threshold = (float)arguments.threshold;
    options.min_area = arguments.min_area;
    options.crop = arguments.crop;
    options.max_pixels = arguments.max_pixels;
    return options;
}
