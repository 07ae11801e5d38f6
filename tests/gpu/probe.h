/* The part of `make gpu-check` that touches the card. bench/gpu_check runs it once for each check:
 *
 *     gpu-probe CHECK [NAME=VALUE]...
 *
 * It needs a C compiler and no library, so it cannot read a weight file. It is given a folder with
 * a file of raw values for each of its tensors. */
#pragma once

#include "training/step.h"

typedef struct {
    Device card, cpu;
    const Architecture *architecture;
    int size, batch;
    const char *tensors; /* the folder */
    int first, stride;   /* among the op cases */
    int max_parameters;  /* of a small model */
    int steps;           /* at most, to bring the loss down to */
    float loss_share;    /* of the first */
    float rate;          /* of that learning */
    float seconds;       /* of each timed round */
} Request;

/* Each names its faults on standard error, and returns how many there were. */
typedef int Check(const Request *request);

Check check_ops, check_model, check_small_models, check_augmentation;
Check check_weights, check_replay, check_learning;
Check time_inference, time_training;

/* With the request's tensors, or else fresh ones. Ends the process if one is missing. */
Model *request_model(const Request *request);

/* Rendered frames, from this one on. */
void render_images(const Request *request, int first, uint8_t *images);

/* A step that trains every weight as bench/torch_training.py does, on a batch of rendered frames.
 */
Step *request_step(const Request *request, Model *model, const Device *device);
