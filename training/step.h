/* One step of training as one compiled graph: forward, losses, backward, gradient clipping, AdamW
 * and a moving average of the weights.
 *
 * All that it remembers is in the model's state, where it adds tensors of ROLE_OPTIMIZER. Saving
 * that state and the step's number is therefore a complete checkpoint. The result does not depend
 * on the number of threads. */
#pragma once

#include "models/model.h"
#include "training/draw.h"
#include "training/example.h"
#include "training/losses.h"

typedef struct {
    int batch;
    float trunk_rate;  /* the trunk's learning rate, as a share of the rest's; 0 freezes it */
    float layer_decay; /* of that rate, from each of the trunk's layers to the one below */
    int frozen_layers; /* its lowest */
    float weight_decay;
    bool decays_offsets; /* biases and norms too */
    float beta1, beta2;
    float clip_norm;                                    /* of all gradients together */
    float depth_weight, presence_weight, prompt_weight; /* of losses, beside 1 for the mask's */
    MaskLoss mask_loss;

    uint64_t seed; /* decides which paths are dropped, in an architecture that drops any */

    Examples resident; /* optional: a card keeps a copy of them, and augments them in the step */
} StepOptions;

/* For timing and checking a step without a recipe. Every weight is trained. */
static inline StepOptions step_benchmark_options(int batch)
{
    return (StepOptions){
        .batch = batch,
        .trunk_rate = 1,
        .layer_decay = 1,
        .weight_decay = 0.01f,
        .beta1 = 0.9f,
        .beta2 = 0.999f,
        .clip_norm = 1,
        .depth_weight = 1,
    };
}

/* Where the caller writes a batch. */
typedef struct {
    int count;
    int image_size, mask_size, depth_size; /* all maps are square */
    uint8_t *images;                       /* [count, image_size, image_size, 3] */
    float *masks;                          /* [count, mask_size, mask_size]: polyp's share, 0..1 */
    float *has_mask;                       /* [count]: 1, or 0 for a frame without a mask */
    float *depths; /* [count, depth_size, depth_size] in any unit; 0 where it is not known */

    /* These are NULL unless the step trains a prompt decoder. */
    int prompt_size;
    float *prompts;        /* [count, prompt_size, prompt_size, PROMPT_CHANNELS] */
    float *prompted_masks; /* like masks, of the polyp that is meant */

    Draw *draws; /* [count], in place of images, masks and depths if the examples are resident */
} Batch;

typedef struct {
    int number;          /* from 1 */
    float rate;          /* of learning */
    float average_share; /* how far the moving average moves towards the new weights, 0..1 */
} StepSchedule;

typedef struct {
    float loss, mask_loss, depth_loss;
    float gradient_norm; /* before clipping */
} StepResult;

typedef struct Step Step;

/* The model must outlive the step. A precision of "auto" is fp32. Load a checkpoint's tensors into
 * the model's state after this call, and then call step_load_state(). */
Step *step_create(Model *model, const StepOptions *options, const Device *device);
void step_free(Step *step);

/* As plan_estimate(). Like a step, it adds the optimiser's tensors to the model's state. */
size_t step_estimate(Model *model, const StepOptions *options);

/* A card works on its own copy of the model's state. Load it after changing the model's tensors,
 * and store it before reading them. What is stored means nothing unless device_check() passes. */
void step_load_state(const Step *step);
void step_store_state(const Step *step);

Batch step_batch(Step *step);

/* The result means nothing unless device_check() then passes. */
StepResult step_run(Step *step, StepSchedule schedule);

/* A new model that holds the moving average of the weights. It stores the state. */
Model *step_averaged_model(const Step *step);
