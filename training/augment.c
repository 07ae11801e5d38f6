#include "training/augment.h"

#include <string.h>

#include "base/memory.h"
#include "base/vectorize.h"
#include "training/blur.h"
#include "training/colour.h"
#include "training/patch.h"
#include "training/warp.h"

Draw augment_draw(const Augmentation *strengths, Examples examples, int index, const Palette *donor,
                  Random random, int size)
{
    const Example *example = &examples.items[index];
    Draw draw = {index, warp_draw(strengths, example, &random)};
    draw.sampling = warp_sampling(&draw.warp, example, size);

    if (random_chance(&random, strengths->blur_chance))
        blur_draw_focus(draw.blurs, strengths->blur * size, &random);
    if (random_chance(&random, strengths->motion_chance))
        draw.blurs[BLUR_PASSES - 1] = blur_draw_motion(strengths->motion * size, &random);
    draw.recolours = random_chance(&random, strengths->colour_chance);
    if (draw.recolours)
        draw.colouring = colour_draw(strengths, &example->palette, donor, &random);
    if (random_chance(&random, strengths->noise_chance))
        draw.noise = colour_draw_noise(strengths->noise, &random);
    return draw;
}

Pixel *augment_scratch(int image_size)
{
    return xmalloc_aligned(2 * (size_t)image_size * image_size * sizeof(Pixel));
}

/* Averages the polyp channel over each pixel of a mask that is no larger than the image. */
VECTOR_CLONES
static void extract_mask(const Pixel *pixels, int size, float *mask, int mask_size)
{
    int edges[mask_size + 1], sums[size];
    for (int i = 0; i <= mask_size; i++)
        edges[i] = i * size / mask_size;

    for (int row = 0; row < mask_size; row++) {
        memset(sums, 0, sizeof sums);
        for (int y = edges[row]; y < edges[row + 1]; y++)
            for (int x = 0; x < size; x++)
                sums[x] += pixel_channel(pixels[y * size + x], POLYP_CHANNEL);

        for (int column = 0; column < mask_size; column++) {
            int sum = 0;
            for (int x = edges[column]; x < edges[column + 1]; x++)
                sum += sums[x];
            int area = (edges[row + 1] - edges[row]) * (edges[column + 1] - edges[column]);
            *mask++ = (float)sum / (float)(255 * area);
        }
    }
}

VECTOR_CLONES
static void extract_image(const Pixel *pixels, size_t count, uint8_t *restrict image)
{
    for (size_t i = 0; i < count; i++)
        for (int c = 0; c < COLOURS; c++)
            image[i * COLOURS + c] = pixel_channel(pixels[i], c);
}

void augment_apply(const Draw *draw, Examples examples, const Batch *batch, int place,
                   Pixel *scratch)
{
    const Example *example = &examples.items[draw->example];
    int size = batch->image_size;
    size_t area = (size_t)size * size;
    size_t mask_area = (size_t)batch->mask_size * batch->mask_size;
    size_t depth_area = (size_t)batch->depth_size * batch->depth_size;
    Pixel *pixels = scratch, *spare = scratch + area;

    warp_pixels(&draw->warp, &draw->sampling, example, pixels, size);
    patches_apply(draw, examples, pixels, spare, size);
    extract_mask(pixels, size, batch->masks + place * mask_area, batch->mask_size);
    if (batch->depths)
        warp_depth(&draw->warp, example, batch->depths + place * depth_area, batch->depth_size);

    for (const Blur *blur = draw->blurs; blur < draw->blurs + BLUR_PASSES; blur++) {
        if (blur->reach == 0)
            continue;
        Pixel *blurred = spare;
        blur_pixels(blur, pixels, blurred, size);
        spare = pixels;
        pixels = blurred;
    }
    if (draw->recolours)
        colour_change(&draw->colouring, pixels, area);
    if (draw->noise.scale > 0)
        colour_add_noise(draw->noise, pixels, area);
    extract_image(pixels, area, batch->images + place * area * COLOURS);
}
