#include "inference/cuda/kernels/norm.cuh"

KERNEL(norm_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= args.size)
        return;
    Channels by = load_channels(args.norm, offset % args.norm.channels, width);
    Sink sink = {args.out, {NULL}, args.norm.relu};
    sink_put(sink, offset, width, before_relu(&by, load(args.x, offset, width)));
}

KERNEL(norm_gradient_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= args.size)
        return;
    int channel = offset % args.norm.channels;
    Channels by = load_channels(args.norm, channel, width);
    Quad of_scale = load(args.affine_gradient, channel, width);
    Quad of_shift = load(args.affine_gradient, args.norm.channels + channel, width);

    Quad x = load(args.x, offset, width);
    Quad through_moments = multiply_add(standardized(&by, x), of_scale, of_shift);
    Quad dx = open_gradient(&by, x, load(args.dy, offset, width));
    EACH (i)
        dx.at[i] = (dx.at[i] - through_moments.at[i] * args.pixel_share) * by.scale.at[i];
    store(args.out, offset, width, dx);
}
