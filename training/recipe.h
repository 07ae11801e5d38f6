/* A recipe is every choice of a training run apart from its data, its start and its seed.
 *
 * As a file it is `key = value` lines with # comments. One table in recipe.c gives each key its
 * default and bounds, and docs/training.md says what each one does. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "training/augment.h"

enum {
    RECIPE_MAX_EPOCHS = 100000
};

typedef enum {
    SCHEDULE_COSINE,
    SCHEDULE_LINEAR,
    SCHEDULE_CONSTANT,
    SCHEDULE_ANNEALING, /* PyTorch's CosineAnnealingLR, which climbs back once it has fallen */
    SCHEDULE_PLATEAU,   /* its ReduceLROnPlateau, on the validation Dice */
} ScheduleKind;

typedef enum {
    DECAY_WEIGHTS,
    DECAY_ALL,
} Decayed;

typedef struct {
    int input_size; /* 0 for that of the model which training starts from */
    double width;   /* likewise */
    int gpm_order;  /* a GpmOrder */
    int prior;      /* a PriorOwner */
    int batch;
    int depth_places; /* of each batch, for frames with depth when there are also frames without */
    int epochs;

    double rate, trunk_rate, layer_decay, weight_decay, beta1, beta2, clip_norm;
    int decay; /* a Decayed */
    int frozen_layers;
    MaskLoss loss;
    double depth_weight, presence_weight, prompt_weight, teacher_share;
    int schedule; /* a ScheduleKind */
    double min_rate, plateau_factor;
    int annealing_epochs, plateau_patience;
    double warm_up; /* a share of all steps */
    double average; /* the memory of the moving average, as a share of all steps */

    double validation_share;
    int validate_every; /* epochs */
    int patience;       /* epochs without a better Dice that end the run; 0 for no limit */
    int checkpoint_seconds;
    int storage; /* a Storage */

    Augmentation augmentation;
} Recipe;

/* For fine-tuning. */
Recipe recipe_default(void);
Recipe recipe_default_for(const Architecture *architecture);

/* Keys that the text leaves out keep the values that the recipe has. Errors name the line. */
bool recipe_parse(Bytes text, Recipe *recipe, Error *error);
bool recipe_read(const char *path, Recipe *recipe, Error *error);

/* An object of the keys that can change the result. */
json_t *recipe_to_json(const Recipe *recipe);
