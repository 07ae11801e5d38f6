#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/max_pool.h"

KERNEL(max_pool_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= size_of(args.small))
        return;
    Shape at = position_in(args.small, offset);
    int offsets[QUAD];
    EACH (corner)
        offsets[corner] =
            offset_in(args.large, at.n, 2 * at.h + corner / 2, 2 * at.w + corner % 2, at.c);
    Quad corners[QUAD];
    load_together(args.x, offsets, width, corners);

    Quad best = corners[0];
    EACH (corner) {
        EACH (i)
            best.at[i] = corners[corner].at[i] > best.at[i] ? corners[corner].at[i] : best.at[i];
    }
    if (!args.dy.data) {
        sink_put(args.sink, offset, width, best);
        return;
    }

    Quad unclaimed = load(args.dy, offset, width);
    EACH (corner) {
        Quad share;
        EACH (i) {
            share.at[i] = corners[corner].at[i] == best.at[i] ? unclaimed.at[i] : 0;
            unclaimed.at[i] -= share.at[i];
        }
        sink_put(args.sink, offsets[corner], width, share);
    }
}
