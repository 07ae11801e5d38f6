#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/layer_norm.h"

/* One thread's way along its pixel: every `step`-th channel from `first`, four loads at a time. */
typedef struct {
    int start; /* the pixel's offset */
    int first, step, end;
    int width, team;
} Walk;

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define ALONG(walk, channel) \
    for (int channel = (walk).first; channel < (walk).end; channel += QUAD * (walk).step)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct {
    float mean, precision;
} Moments;

/* A team beyond the last pixel has nowhere to walk, but joins its warp's sums. */
DEVICE Walk find_walk(const LayerNormArguments *args)
{
    int pixel = thread_number() / args->team;
    Walk walk = {pixel * args->channels,
                 thread_number() % args->team * args->width,
                 args->team * args->width,
                 pixel < args->pixels ? args->channels : 0,
                 args->width,
                 args->team};
    return walk;
}

DEVICE bool reaches(Walk walk, int channel, int load)
{
    return channel + load * walk.step < walk.end;
}

/* From a row that starts at this offset. A load beyond the end repeats the first. */
DEVICE void load_along(Walk walk, View view, int start, int channel, Quad quads[QUAD])
{
    int offsets[QUAD];
    EACH (i)
        offsets[i] = start + channel + (reaches(walk, channel, i) ? i * walk.step : 0);
    load_together(view, offsets, walk.width, quads);
}

DEVICE float mean_over_team(Walk walk, Quad sums, int channels)
{
    float sum = walk.width == 1 ? sums.at[0] : sums.at[0] + sums.at[1] + sums.at[2] + sums.at[3];
    return sum_over_lanes(sum, 1, walk.team) / channels;
}

/* Of the distances from a level, or of their squares. */
DEVICE float mean_distance(const LayerNormArguments *args, Walk walk, float level, bool squared)
{
    Quad sums = splat(0);
    ALONG (walk, channel) {
        Quad x[QUAD];
        load_along(walk, args->x, walk.start, channel, x);
        EACH (i) {
            Quad distance = add(x[i], splat(-level));
            if (reaches(walk, channel, i))
                sums = add(sums, squared ? multiply(distance, distance) : distance);
        }
    }
    return mean_over_team(walk, sums, args->channels);
}

DEVICE Moments find_moments(const LayerNormArguments *args, Walk walk)
{
    float mean = mean_distance(args, walk, 0, false);
    Moments moments = {mean, rsqrtf(mean_distance(args, walk, mean, true) + args->epsilon)};
    return moments;
}

DEVICE Quad standardized(Quad x, Moments moments)
{
    return multiply(add(x, splat(-moments.mean)), splat(moments.precision));
}

ROOMY_KERNEL(layer_norm_kernel, 3)
{
    Walk walk = find_walk(&args);
    Moments moments = find_moments(&args, walk);
    ALONG (walk, channel) {
        Quad x[QUAD], scale[QUAD], shift[QUAD];
        load_along(walk, args.x, walk.start, channel, x);
        load_along(walk, args.affine, 0, channel, scale);
        load_along(walk, args.affine, args.channels, channel, shift);
        EACH (i) {
            if (reaches(walk, channel, i))
                store(args.sink.out, walk.start + channel + i * walk.step, walk.width,
                      multiply_add(standardized(x[i], moments), scale[i], shift[i]));
        }
    }
}

/* z and g, as the formulas have them. */
DEVICE void load_terms(const LayerNormArguments *args, Walk walk, Moments moments, int channel,
                       Quad z[QUAD], Quad g[QUAD])
{
    Quad scale[QUAD];
    load_along(walk, args->x, walk.start, channel, z);
    load_along(walk, args->dy, walk.start, channel, g);
    load_along(walk, args->affine, 0, channel, scale);
    EACH (i) {
        z[i] = standardized(z[i], moments);
        g[i] = multiply(g[i], scale[i]);
    }
}

DEVICE void find_input_gradient(const LayerNormArguments *args, Walk walk, Moments moments)
{
    Quad z[QUAD], g[QUAD], sums = splat(0), products = splat(0);
    ALONG (walk, channel) {
        load_terms(args, walk, moments, channel, z, g);
        EACH (i) {
            if (reaches(walk, channel, i)) {
                sums = add(sums, g[i]);
                products = multiply_add(g[i], z[i], products);
            }
        }
    }
    float mean_g = mean_over_team(walk, sums, args->channels);
    float mean_gz = mean_over_team(walk, products, args->channels);

    ALONG (walk, channel) {
        load_terms(args, walk, moments, channel, z, g);
        EACH (i) {
            Quad dx = multiply_add(z[i], splat(-mean_gz), add(g[i], splat(-mean_g)));
            if (reaches(walk, channel, i))
                sink_put(args->sink, walk.start + channel + i * walk.step, walk.width,
                         multiply(dx, splat(moments.precision)));
        }
    }
}

/* Now a thread takes some channels, and goes down the block's pixels. */
DEVICE void sum_over_block(const LayerNormArguments *args, const Moments moments[BLOCK])
{
    int width = args->width, channels = args->channels;
    int count = BLOCK / args->team, first = (int)blockIdx.x * count;
    count = first + count < args->pixels ? count : args->pixels - first;
    for (int channel = (int)threadIdx.x * width; channel < channels; channel += BLOCK * width) {
        Walk down = {first * channels + channel, 0, channels, count * channels, width};
        Quad of_scale = splat(0), of_shift = splat(0);
        for (int pixel = 0; pixel < count; pixel += QUAD) {
            Quad x[QUAD], dy[QUAD];
            load_along(down, args->x, down.start, pixel * channels, x);
            load_along(down, args->dy, down.start, pixel * channels, dy);
            EACH (i) {
                if (pixel + i >= count)
                    continue;
                of_scale = multiply_add(dy[i], standardized(x[i], moments[pixel + i]), of_scale);
                of_shift = add(of_shift, dy[i]);
            }
        }
        store(args->sums, 2 * (int)blockIdx.x * channels + channel, width, of_scale);
        store(args->sums, (2 * (int)blockIdx.x + 1) * channels + channel, width, of_shift);
    }
}

ROOMY_KERNEL(layer_norm_gradient_kernel, 2)
{
    SHARED(Moments, of_pixels, BLOCK);
    Walk walk = find_walk(&args);
    Moments moments = find_moments(&args, walk);
    if (args.sink.out.data)
        find_input_gradient(&args, walk, moments);
    if (!args.sums.data)
        return;
    if (walk.first == 0)
        of_pixels[threadIdx.x / args.team] = moments;
    __syncthreads();
    sum_over_block(&args, of_pixels);
}
