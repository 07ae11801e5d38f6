#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/scaling.h"

KERNEL(standardize_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= args.size)
        return;
    Quad values = splat(0);
    EACH (i) {
        int c = (offset + i) % 3;
        if (i < width)
            values.at[i] = ON_CARD(args.image)[offset + i] * args.scale[c] + args.shift[c];
    }
    store(args.out, offset, width, values);
}

KERNEL(stretch_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= args.size)
        return;
    int frame = offset / args.frame_size;
    float low = -load_one(args.extremes, 2 * frame), high = load_one(args.extremes, 2 * frame + 1);
    Quad x = load(args.x, offset, width);
    EACH (i)
        x.at[i] = (x.at[i] - low) / (high - low + args.epsilon);
    store(args.out, offset, width, x);
}

KERNEL(softmax_kernel)
{
    int row = (int)(blockIdx.x * (BLOCK / WARP) + threadIdx.x / WARP);
    if (row >= args.rows)
        return;
    int first = row * args.length + (int)(threadIdx.x % WARP), end = (row + 1) * args.length;

    float max = -INFINITY, sum = 0;
    for (int i = first; i < end; i += WARP)
        max = fmaxf(max, load_one(args.x, i));
    max = max_over_lanes(max, WARP);
    for (int i = first; i < end; i += WARP)
        sum += expf(load_one(args.x, i) - max);
    sum = sum_over_lanes(sum, 1, WARP);
    for (int i = first; i < end; i += WARP)
        store_one(args.out, i, expf(load_one(args.x, i) - max) / sum);
}
