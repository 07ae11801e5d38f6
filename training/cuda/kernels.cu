#include <stdbool.h>

#include "inference/cuda/kernels/device.cuh"

/* The host's small functions, compiled here for the card. */
#ifdef __CUDACC__
#define inline __device__ inline
#endif
#include "training/per_pixel.h"
#undef inline

#include "training/cuda/kernels.h"

DEVICE Shape own_pixel(int batch, int size)
{
    Shape shape = {batch, size, size, 1};
    return position_in(shape, thread_number());
}

DEVICE Pixel warped_pixel(const AugmentArguments *args, int example, Warp warp, Sampling sampling,
                          Shape at)
{
    const Pixel *pixels = (const Pixel *)ON_CARD(ON_CARD(args->examples)[example].values);
    Pixel mean = 0;
    for (int i = 0; i < sampling.taps_across * sampling.taps_down; i++) {
        Line line = line_of_taps(&warp, &sampling, args->size, at.h, i);
        Pixel sample = 0;
        if (at.w >= line.first && at.w < line.end) {
            Tap tap = tap_on_line(line.start, sampling.step, at.w - line.first, sampling.width,
                                  sampling.height);
            const Pixel *upper = pixels + tap.corner;
            sample = tap.inside & bilinear(upper, upper + sampling.width, tap.right, tap.below);
        }
        mean = blend(mean, sample, share_of_tap(i));
    }
    return mean;
}

KERNEL(augment_warp_kernel)
{
    Shape at = own_pixel(args.batch, args.size);
    if (at.n >= args.batch)
        return;
    const Draw *draw = ON_CARD(args.draws) + at.n;
    Pixel pixel = warped_pixel(&args, draw->example, draw->warp, draw->sampling, at);

    Position middle = {pixel_middle(at.w, args.size), pixel_middle(at.h, args.size)};
    for (const Patch *patch = draw->patches; patch < draw->patches + draw->patch_count; patch++) {
        if (patch_opacity(patch, middle) > 0) {
            Pixel above = warped_pixel(&args, patch->example, patch->warp, patch->sampling, at);
            pixel = lay_patch(patch, middle, pixel, above);
        }
    }
    ((Pixel *)ON_CARD(args.to))[thread_number()] = pixel;
}

KERNEL(augment_depth_kernel)
{
    Shape at = own_pixel(args.batch, args.size);
    if (at.n >= args.batch)
        return;
    const Draw *draw = ON_CARD(args.draws) + at.n;
    Resident depth = ON_CARD(args.examples)[draw->example];
    Position point =
        warp_point(&draw->warp, pixel_middle(at.w, args.size), pixel_middle(at.h, args.size));
    ((float *)ON_CARD(args.to))[thread_number()] =
        depth.values ? sample_depth((const float *)ON_CARD(depth.values), depth.size, point) : 0;
}

KERNEL(augment_mask_kernel)
{
    Shape at = own_pixel(args.batch, args.size);
    if (at.n >= args.batch)
        return;
    int size = args.from_size;
    const Pixel *pixels = ON_CARD(args.from) + at.n * size * size;
    int sum = 0, area = 0;
    for (int y = at.h * size / args.size; y < (at.h + 1) * size / args.size; y++) {
        for (int x = at.w * size / args.size; x < (at.w + 1) * size / args.size; x++) {
            sum += pixel_channel(pixels[y * size + x], POLYP_CHANNEL);
            area++;
        }
    }
    ((float *)ON_CARD(args.to))[thread_number()] = (float)sum / (float)(255 * area);
}

KERNEL(augment_blur_kernel)
{
    Shape at = own_pixel(args.batch, args.size);
    if (at.n >= args.batch)
        return;
    int size = args.size;
    const Blur *blur = &ON_CARD(args.draws)[at.n].blurs[args.pass];
    const Pixel *pixels = ON_CARD(args.from) + at.n * size * size;
    Pixel *to = (Pixel *)ON_CARD(args.to) + thread_number();
    if (blur->reach == 0) {
        *to = pixels[at.h * size + at.w];
        return;
    }

    uint16_t sums[QUAD] = {0};
    for (int i = -blur->reach; i <= blur->reach; i++) {
        BlurCopy copy = blur_copy(blur, i);
        int y = clamp_int(at.h + copy.y, 0, size - 1), x = clamp_int(at.w + copy.x, 0, size - 1);
        EACH (c)
            sums[c] += pixel_channel(pixels[y * size + x], c) * copy.weight;
    }
    Pixel blurred = 0;
    EACH (c)
        blurred |= (Pixel)level_of_blur(sums[c]) << (8 * c);
    *to = blurred;
}

/* The CPU looks the shares up in tables, which would be most of what a card is sent. */
DEVICE Pixel recolour(Pixel pixel, const Colouring *colouring)
{
    int16_t shares[COLOURS][COLOURS];
    UNROLLED
    for (int from = 0; from < COLOURS; from++)
        colour_shares(colouring, from, pixel_channel(pixel, from), shares[from]);

    Pixel changed = 0;
    UNROLLED
    for (int c = 0; c < COLOURS; c++) {
        int16_t sum = shares[0][c] + shares[1][c] + shares[2][c] + ONE_LEVEL / 2;
        changed |= (Pixel)level_of_shares(sum) << (8 * c);
    }
    return changed;
}

KERNEL(augment_colour_kernel)
{
    Shape at = own_pixel(args.batch, args.size);
    if (at.n >= args.batch)
        return;
    const Draw *draw = ON_CARD(args.draws) + at.n;
    Pixel pixel = ON_CARD(args.from)[thread_number()];
    if (draw->recolours)
        pixel = recolour(pixel, &draw->colouring);
    if (draw->noise.scale > 0)
        pixel = add_noise(pixel, draw->noise, at.h * args.size + at.w);
    for (int c = 0; c < COLOURS; c++)
        ((uint8_t *)ON_CARD(args.to))[thread_number() * COLOURS + c] = pixel_channel(pixel, c);
}
