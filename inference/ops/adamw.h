/* AdamW's constants. They stand apart from ops.h so that nvcc can read them. */
#pragma once

/* The channels of adamw's `schedule`. */
enum {
    SCHEDULE_RATE,
    SCHEDULE_MEAN_CORRECTION,   /* 1 / (1 - beta1^step) */
    SCHEDULE_SQUARE_CORRECTION, /* 1 / (1 - beta2^step) */
    SCHEDULE_LENGTH,
};

#define ADAM_EPSILON 1e-8f
