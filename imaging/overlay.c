#include "imaging/overlay.h"

#include <assert.h>
#include <string.h>

#include "base/numbers.h"
#include "imaging/edge.h"

enum {
    TINT_SHARE = 5,      /* the tint is 1/5 of a pixel, so the surface's pattern stays readable */
    SIDE_PER_EDGE = 250, /* the edge is one pixel wide for this many of the shorter side */
};

/* Mucosa is red, yellow and brown, and so never this. */
static const uint8_t green[RGB] = {0, 255, 96};

static void paint(uint8_t *row, int start, int end)
{
    for (int x = start; x < end; x++)
        memcpy(row + x * RGB, green, RGB);
}

static void tint(uint8_t *row, int start, int end)
{
    for (int x = start; x < end; x++) {
        uint8_t *pixel = row + x * RGB;
        for (int band = 0; band < RGB; band++)
            pixel[band] = (pixel[band] * (TINT_SHARE - 1) + green[band]) / TINT_SHARE;
    }
}

void overlay_draw(Image *image, const Mask *mask)
{
    assert(size_equal(image->size, mask->size));
    int shorter_side = min_int(image->size.width, image->size.height);
    Mask edge = mask_edge(mask, max_int(shorter_side / SIDE_PER_EDGE, 1));
    for (const Run *run = mask->runs; run < mask->runs + mask->count; run++)
        tint(image_row(image, run->y), run->start, run->end);
    for (const Run *run = edge.runs; run < edge.runs + edge.count; run++)
        paint(image_row(image, run->y), run->start, run->end);
    mask_free(&edge);
}
