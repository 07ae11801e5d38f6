#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/update.h"
#include "inference/ops/adamw.h"

KERNEL(squares_kernel)
{
    SHARED(float, of_warps, BLOCK / WARP);
    Task task = ON_CARD(args.tasks)[blockIdx.x];
    int offset = task.offset + (int)threadIdx.x * task.width;
    float sum = 0;
    if (offset < task.size) {
        Quad x = load(view_at(args.memory, ON_CARD(args.tensors)[task.first]), offset, task.width);
        EACH (i)
            sum += i < task.width ? x.at[i] * x.at[i] : 0;
    }
    sum = sum_over_lanes(sum, 1, WARP);
    if (threadIdx.x % WARP == 0)
        of_warps[threadIdx.x / WARP] = sum;
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    for (int warp = 1; warp < BLOCK / WARP; warp++)
        sum += of_warps[warp];
    store_one(args.sums, (int)blockIdx.x, sum);
}

DEVICE Quad blend(Memory memory, const Write *write, Quad state, Quad target)
{
    float share = load_one(view_at(memory, write->in[2]), 0);
    if (write->kind != WRITE_BLEND)
        target = multiply(target, load(view_at(memory, write->in[3]), 0, 1));
    if (write->kind == WRITE_BLEND_SQUARED)
        target = multiply(target, target);
    EACH (i)
        state.at[i] += share * (target.at[i] - state.at[i]);
    return state;
}

DEVICE Quad adamw(Memory memory, const Write *write, Quad state, Quad mean, Quad square)
{
    View schedule = view_at(memory, write->in[3]);
    float rate = load_one(schedule, SCHEDULE_RATE) * write->rate_factor;
    mean = multiply(mean, load(schedule, SCHEDULE_MEAN_CORRECTION, 1));
    square = multiply(square, load(schedule, SCHEDULE_SQUARE_CORRECTION, 1));
    EACH (i) {
        float direction = mean.at[i] / (sqrtf(square.at[i]) + ADAM_EPSILON);
        state.at[i] -= rate * (direction + write->weight_decay * state.at[i]);
    }
    return state;
}

/* A thread keeps to its own elements, so each write sees what the ones before it left. */
KERNEL(writes_kernel)
{
    Memory memory = args.memory;
    Task task = ON_CARD(args.tasks)[blockIdx.x];
    int width = task.width, offset = task.offset + (int)threadIdx.x * width;
    for (int row = task.first; offset < task.size && row < task.first + task.count; row++) {
        Write write = ON_CARD(args.writes)[row];
        View out = view_at(memory, write.in[0]);
        Quad state = load(out, offset, width);
        Quad second = load(view_at(memory, write.in[1]), offset, width);
        if (write.kind == WRITE_ADAMW)
            state = adamw(memory, &write, state, second,
                          load(view_at(memory, write.in[2]), offset, width));
        else
            state = blend(memory, &write, state, second);
        store(out, offset, width, state);
    }
}
