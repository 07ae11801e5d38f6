#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/rearrange.h"

KERNEL(rearrange_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= size_of(args.shape))
        return;
    Shape at = position_in(args.shape, offset);
    Quad value = splat(0);
    for (int i = 0; i < args.count; i++) {
        const Box *box = &args.boxes[i];
        int y = at.h - box->corner.h, x = at.w - box->corner.w, c = at.c - box->corner.c;
        if (is_inside(box->shape, y, x) && c >= 0 && c < box->shape.c)
            value = load(box->view, offset_in(box->shape, at.n, y, x, c), width);
    }
    sink_put(args.sink, offset, width, value);
}
