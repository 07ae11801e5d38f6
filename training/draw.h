/* A draw is all that chance decides for one place of a batch. It is always made on the host, and is
 * plain data, so the CPU and a card apply the very same one. */
#pragma once

#include "base/random.h"
#include "training/pixel.h"

enum {
    MAX_PATCHES = 2,    /* one to cover a polyp, and one to paste another */
    BLUR_PASSES = 3,    /* two for focus, and one for motion */
    MAX_BLUR_REACH = 8, /* copies on each side of the middle one */
    BLUR_WHOLE = 256,   /* what the copies' weights add up to */
};

typedef struct {
    float x, y;
} Position;

typedef struct {
    Position centre;
    float radius;
} Circle;

/* Takes a point of the output to the point of the example that it shows. Both are unit squares
 * with the origin in the middle. */
typedef struct {
    Position centre;
    Position across, down; /* what the output's width and height span */
} Warp;

/* How a warp reads an example. Each pixel of the output is the mean of a grid of bilinear taps. */
typedef struct {
    int width, height; /* of the example */
    Position step;     /* in its pixels, from one of the output's to the next */
    int taps_across, taps_down;
} Sampling;

/* The share of a patch's radius that is opaque. The rest fades out. */
#define PATCH_CORE 0.68f

/* A circle of the output that shows another example. */
typedef struct {
    int example;
    Warp warp;
    Sampling sampling;
    Circle circle;
    float gains[COLOURS];
    Position tilt; /* what the gains grow by, as a share, across the whole output */
} Patch;

typedef struct {
    int16_t x, y; /* its shift */
    uint16_t weight;
} BlurCopy;

/* A weighted sum of copies of the image, shifted both ways along one line. */
typedef struct {
    int reach;                           /* 0 for no blur */
    BlurCopy copies[MAX_BLUR_REACH + 1]; /* from the middle outwards */
} Blur;

/* level → exp(to + slope * (log(level) - from)) */
typedef struct {
    float from, to, slope;
} Curve;

/* A curve for each channel, then a matrix. */
typedef struct {
    Curve curves[COLOURS];
    float matrix[COLOURS][COLOURS]; /* [to][from] */
} Colouring;

typedef struct {
    int scale;     /* in 4096ths; 0 for no noise */
    Random random; /* gives one number for each pixel */
} Noise;

typedef struct {
    int example; /* its index, by which a card finds it */
    Warp warp;
    Sampling sampling;
    int patch_count;
    Patch patches[MAX_PATCHES];
    Blur blurs[BLUR_PASSES];
    bool recolours;
    Colouring colouring;
    Noise noise;
} Draw;
