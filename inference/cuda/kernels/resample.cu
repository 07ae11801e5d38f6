#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/resample.h"

KERNEL(resample_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= size_of(args.to))
        return;
    Shape at = position_in(args.to, offset);
    Reach rows = ON_CARD(args.rows.reaches)[at.h], columns = ON_CARD(args.columns.reaches)[at.w];
    Quad sum = splat(0);
    for (int y = 0; y < rows.count; y++) {
        int first = offset_in(args.from, at.n, rows.first + y, columns.first, at.c);
        Quad row = splat(0);
        for (int x = 0; x < columns.count; x++) {
            row = multiply_add(load(args.x, first + x * args.from.c, width),
                               load(args.columns.weights, columns.weights + x, 1), row);
        }
        sum = multiply_add(row, load(args.rows.weights, rows.weights + y, 1), sum);
    }
    sink_put(args.sink, offset, width, sum);
}
