#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/libraries/plain_product.h"

DEVICE float element_of(Factor factor, int frame, int across, int along)
{
    return load_one(factor.view,
                    frame * factor.frame + across * factor.across + along * factor.along);
}

KERNEL(plain_product_kernel)
{
    Shape shape = {args.frames, 1, args.rows, args.columns};
    int offset = thread_number();
    if (offset >= size_of(shape))
        return;
    Shape at = position_in(shape, offset);
    float sum = 0;
    for (int k = 0; k < args.depth; k++)
        sum += element_of(args.left, at.n, at.w, k) * element_of(args.right, at.n, at.c, k);
    sink_put(args.sink, offset, 1, splat(sum));
}
