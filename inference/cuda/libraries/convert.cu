#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/libraries/convert.h"

KERNEL(convert_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= args.rows * args.columns)
        return;
    int row = offset / args.columns, column = offset % args.columns;
    Quad quad = load(args.from, args.transposes ? column * args.rows + row : offset, width);
    if (args.bias.data)
        quad = add(quad, load(args.bias, column, width));
    sink_put(args.sink, offset, width, quad);
}
