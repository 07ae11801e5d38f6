#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/resample.h"

/* A tap's place within the reach, and its weight. One past the end repeats the last, for nothing.
 */
typedef struct {
    int position;
    float weight;
} Tap;

DEVICE Tap tap_at(Axis axis, Reach reach, int i)
{
    int last = reach.count - 1, taken = i < last ? i : last;
    float weight = ON_CARD(axis.weights)[reach.weights + taken];
    Tap tap = {reach.first + taken, i <= last ? weight : 0};
    return tap;
}

/* In tiles of two by two, so that enlarging takes a single one. */
DEVICE Quad sum_tiles(const ResampleArguments *args, Shape at, int member)
{
    Reach rows = ON_CARD(args->rows.reaches)[at.h], columns = ON_CARD(args->columns.reaches)[at.w];
    Quad sum = splat(0);
    for (int y = 2 * member; y < rows.count; y += 2 * args->team) {
        for (int x = 0; x < columns.count; x += 2) {
            int offsets[QUAD];
            float weights[QUAD];
            EACH (i) {
                Tap row = tap_at(args->rows, rows, y + i / 2);
                Tap column = tap_at(args->columns, columns, x + i % 2);
                offsets[i] = offset_in(args->from, at.n, row.position, column.position, at.c);
                weights[i] = row.weight * column.weight;
            }
            Quad values[QUAD];
            load_together(args->x, offsets, args->width, values);
            EACH (i)
                sum = multiply_add(values[i], splat(weights[i]), sum);
        }
    }
    return sum;
}

/* Neighbouring lanes take neighbouring results, so a team's members lie apart. */
KERNEL(resample_kernel)
{
    int apart = WARP / args.team, lane = (int)(threadIdx.x % WARP), member = lane / apart;
    int offset = (thread_number() / WARP * apart + lane % apart) * args.width;
    bool active = offset < size_of(args.to);
    Quad sum = active ? sum_tiles(&args, position_in(args.to, offset), member) : splat(0);
    EACH (i) {
        if (i < args.width)
            sum.at[i] = sum_over_lanes(sum.at[i], apart, WARP);
    }
    if (active && member == 0)
        sink_put(args.sink, offset, args.width, sum);
}
