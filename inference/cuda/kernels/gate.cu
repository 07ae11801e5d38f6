#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/gate.h"

typedef struct __attribute__((aligned(8))) {
    float mean, max;
} Pooled;

/* One column's share of the window around a pixel. */
DEVICE float score_column(const GateArguments *args, Shape grid, Shape at, int kx)
{
    const Pooled *summary = (const Pooled *)ON_CARD(args->summary);
    const Pooled *weights = (const Pooled *)ON_CARD(args->weights);
    float score = 0;
    UNROLLED
    for (int ky = 0; ky < GATE_WINDOW; ky++) {
        int y = at.h + ky - GATE_WINDOW / 2, x = at.w + kx - GATE_WINDOW / 2;
        bool inside = is_inside(grid, y, x);
        Pooled pooled = summary[inside ? offset_in(grid, at.n, y, x, 0) : 0];
        Pooled weight = weights[ky * GATE_WINDOW + kx];
        float term = pooled.mean * weight.mean + pooled.max * weight.max;
        score += inside ? term : 0;
    }
    return score;
}

/* A pixel's team shares out the window's columns, and then the channels. */
KERNEL(spatial_gate_kernel)
{
    Shape grid = {args.shape.n, args.shape.h, args.shape.w, 1};
    int pixel = (int)(blockIdx.x * (BLOCK / GATE_TEAM) + threadIdx.x / GATE_TEAM);
    int member = (int)(threadIdx.x % GATE_TEAM), width = args.width;
    bool active = pixel < size_of(grid);
    float score = 0;
    if (active && member < GATE_WINDOW)
        score = score_column(&args, grid, position_in(grid, pixel), member);

    Quad gate = splat(sigmoid(sum_over_lanes(score, 1, GATE_TEAM)));
    for (int c = member * width; active && c < args.shape.c; c += GATE_TEAM * width) {
        int offset = pixel * args.shape.c + c;
        sink_put(args.sink, offset, width, multiply(load(args.x, offset, width), gate));
    }
}

/* By a whole warp. The second layer is linear, so the mean's and the maximum's are added first. */
DEVICE float hidden_unit(const GateArguments *args, int frame, int unit)
{
    int channels = args->shape.c;
    const float *summary = ON_CARD(args->summary) + 2 * frame * channels;
    float of_mean = 0, of_max = 0;
    for (int c = (int)(threadIdx.x % WARP); c < channels; c += WARP) {
        float weight = ON_CARD(args->weights)[c * args->hidden + unit];
        of_mean += summary[c] * weight;
        of_max += summary[channels + c] * weight;
    }
    return relu(sum_over_lanes(of_mean, 1, WARP)) + relu(sum_over_lanes(of_max, 1, WARP));
}

/* Every block works out its frame's gates for itself, which costs less than a launch. */
KERNEL(channel_gate_kernel)
{
    SHARED(float, hidden, MAX_GATE_CHANNELS);
    SHARED(float, gates, MAX_GATE_CHANNELS);
    int channels = args.shape.c, frame_size = args.shape.h * args.shape.w * channels;
    int frame = (int)blockIdx.x / args.frame_blocks, width = args.width;
    int within = (thread_number() - frame * args.frame_blocks * BLOCK) * width;

    for (int unit = (int)(threadIdx.x / WARP); unit < args.hidden; unit += BLOCK / WARP) {
        float value = hidden_unit(&args, frame, unit);
        if (threadIdx.x % WARP == 0)
            hidden[unit] = value;
    }
    __syncthreads();
    for (int c = (int)threadIdx.x; c < channels; c += BLOCK) {
        float score = 0;
        for (int unit = 0; unit < args.hidden; unit++)
            score += hidden[unit] * ON_CARD(args.excitation)[unit * channels + c];
        gates[c] = sigmoid(score);
    }
    int offset = frame * frame_size + within;
    Quad x = load(args.x, within < frame_size ? offset : 0, width);
    __syncthreads();

    EACH (i)
        x.at[i] *= gates[within % channels + (i < width ? i : 0)];
    if (within < frame_size)
        sink_put(args.sink, offset, width, x);
}
