#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/update.h"

KERNEL(blend_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= args.size)
        return;
    Quad state = load(args.state, offset, width), target = load(args.target, offset, width);
    float share = load_one(args.share, 0);
    EACH (i)
        state.at[i] += share * (target.at[i] - state.at[i]);
    store(args.state, offset, width, state);
}

KERNEL(adamw_kernel)
{
    int width = args.width, offset = thread_number() * width;
    if (offset >= args.size)
        return;
    float rate = load_one(args.schedule, 0) * args.rate_factor;
    float mean_correction = load_one(args.schedule, 1),
          square_correction = load_one(args.schedule, 2);
    Quad state = load(args.state, offset, width);
    Quad mean = load(args.mean, offset, width), square = load(args.square, offset, width);
    EACH (i) {
        float deviation = sqrtf(square.at[i] * square_correction) + args.epsilon;
        state.at[i] -=
            rate * (mean.at[i] * mean_correction / deviation + args.weight_decay * state.at[i]);
    }
    store(args.state, offset, width, state);
}
