/* Attention gates: x times the sigmoid of a score, which small layers find from x's summary. */
#pragma once

#include "inference/cuda/kernels/view.h"

enum {
    GATE_WINDOW = 7,
    GATE_TEAM = 8, /* threads, which share a pixel of a spatial gate */
    MAX_GATE_CHANNELS = 1024,
};

/* The summary and the weights are fp32, as all small tensors are. */
typedef struct {
    View x;
    const float *summary, *weights;
    Sink sink;
    Shape shape;
    int width;

    /* For a channel gate, whose first layer is `weights`. */
    const float *excitation;
    int hidden;
    int frame_blocks;
} GateArguments;

DECLARE_KERNEL(spatial_gate_kernel, GateArguments);
DECLARE_KERNEL(channel_gate_kernel, GateArguments);
