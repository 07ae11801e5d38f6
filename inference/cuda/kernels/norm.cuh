/* A norm, for one thread's channels. inference/ops/batch_norm.c has the formulas. */
#pragma once

#include "inference/cuda/kernels/device.cuh"
#include "inference/cuda/kernels/norm.h"

typedef struct {
    Quad scale, shift, mean, precision;
    bool relu;
} Channels;

DEVICE Channels load_channels(Norm norm, int channel, int width)
{
    Channels by;
    by.scale = load(norm.affine, channel, width);
    by.shift = load(norm.affine, norm.channels + channel, width);
    by.mean = load(norm.moments, channel, width);
    by.precision = load(norm.moments, norm.channels + channel, width);
    by.relu = norm.relu;
    EACH (i) {
        by.precision.at[i] = rsqrtf(by.precision.at[i] + norm.epsilon);
        by.scale.at[i] *= by.precision.at[i];
        by.shift.at[i] = fmaf(-by.mean.at[i], by.scale.at[i], by.shift.at[i]);
    }
    return by;
}

/* With an explicit fmaf(), so that every kernel finds the ReLU in the same state. */
DEVICE Quad before_relu(const Channels *by, Quad x)
{
    EACH (i)
        x.at[i] = fmaf(x.at[i], by->scale.at[i], by->shift.at[i]);
    return x;
}

DEVICE Quad standardized(const Channels *by, Quad x)
{
    EACH (i)
        x.at[i] = (x.at[i] - by->mean.at[i]) * by->precision.at[i];
    return x;
}

DEVICE Quad open_gradient(const Channels *by, Quad x, Quad dy)
{
    Quad y = before_relu(by, x);
    EACH (i)
        dy.at[i] = by->relu && y.at[i] <= 0 ? 0 : dy.at[i];
    return dy;
}
