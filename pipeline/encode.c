#include "pipeline/encode.h"

#include "imaging/png.h"

void segmentation_to_png(const Segmentation *result, Wanted map, Buffer *png)
{
    if (map == WANT_DEPTH)
        png_encode_grey16(result->depth, result->size, png);
    else if (map == WANT_PROBABILITY)
        png_encode_grey8(result->probability, result->size, png);
    else if (map == WANT_OVERLAY)
        png_encode_image(&result->overlay, png);
    else
        png_encode_mask(&result->mask, png);
}
