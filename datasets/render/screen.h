/* What the endoscope's screen puts around and over the picture: a dark border, a blanked inset,
 * and lettering. */
#pragma once

#include "datasets/render/vector.h"

typedef enum {
    BORDER_NONE,
    BORDER_OCTAGON,
    BORDER_ROUND,
    BORDER_ROUNDED,
} BorderShape;

/* Lengths are in half frames, from the middle. */
typedef struct {
    Vector centre, reach; /* of the field of view */
    Vector inset;         /* the top right corner of a box in the bottom left, if there is one */
    BorderShape shape;
    float corner; /* how much of each corner is cut off */
    uint8_t black;
    int text_lines;
} Screen;

Screen screen_random(Random *random);

/* Whether the pixel is in the field of view. */
bool screen_shows(const Screen *screen, int size, int x, int y);

/* Random glyphs that spell nothing, within the field of view. */
void screen_draw_text(const Screen *screen, int size, uint8_t *rgb, Random *random);
