/* A model is an architecture, the size of its input, and state to go with them.
 *
 * Its graph takes "image", uint8 RGB [batch, size, size, 3], and gives "logits", "depth" or both:
 * [batch, h, w, 1], smaller than the input and to be enlarged by half-pixel bilinear interpolation.
 * Depth is relative and positive; larger is farther. */
#pragma once

#include <stdint.h>

#include "inference/graph/state.h"
#include "inference/plan.h"

typedef struct Node Node;
typedef struct Net Net;

/* Feature maps come in fours, the finest first. */
enum {
    SKIPS = 4
};

typedef struct {
    Node *logits;       /* NULL for a model of depth alone */
    Node *log_depth;    /* NULL without a depth head */
    Node *skips[SKIPS]; /* what prompts are decoded from, in a promptable architecture */
} Heads;

typedef struct {
    const char *name;
    const char *summary;
    const char *trunk; /* on Hugging Face; its tensors are those whose names start with "trunk." */
    int input_size;    /* the default */
    int size_multiple; /* of any other */
    bool transformer;  /* a trunk that large learning rates ruin */
    bool promptable;
    Heads (*build)(Net *net, Node *image);
} Architecture;

/* Ends in NULL. */
extern const Architecture *const architectures[];

/* The error lists the known names. */
const Architecture *architecture_find(const char *name, Error *error);

enum {
    MODEL_VERSION_LENGTH = 12,
    MODEL_MAX_INPUT_SIZE = 2048,
};

/* A lower precision is used by default only if it is known to cost less Dice than this. */
#define TOLERATED_DICE_COST 0.003

/* How the weight file holds the large tensors: see storage.h. */
typedef enum {
    STORAGE_FP32,
    STORAGE_INT8,
} Storage;

typedef struct {
    const Architecture *architecture;
    int input_size;
    State state;
    bool has_masks, has_depth;
    bool has_prompts; /* a decoder for them, which training adds */

    /* These three come from the weight file, and are NULL or empty until there is one. */
    char *name;
    char version[MODEL_VERSION_LENGTH + 1]; /* a hash of the weights */
    char *provenance;                       /* a JSON object: how the weights were made */

    Storage storage;

    /* What these precisions lose against fp32; NaN if that was never measured. */
    double bf16_dice_cost, int8_dice_cost;
} Model;

bool architecture_check_size(const Architecture *architecture, int input_size, Error *error);

/* With freshly initialised weights. */
Model *model_create(const Architecture *architecture, int input_size, uint64_t seed);

/* Gives a model of a promptable architecture a freshly initialised prompt decoder. */
void model_add_prompts(Model *model, uint64_t seed);

/* With the tensors that its architecture, input size and `has_prompts` call for, to be filled. */
Model *model_create_like(const Model *model);
void model_free(Model *model);

/* The graph for inference. It refers to the model's state. */
Graph *model_graph(const Model *model, int batch);

/* The device's precision, or for "auto" the fastest one that is known to keep the model's Dice. */
Precision model_precision(const Model *model, const Device *device);

/* The graph for inference, compiled at model_precision(). */
Plan *model_compile(const Model *model, int batch, const Device *device);

size_t model_parameters(const Model *model);
double model_gmac(const Model *model); /* billions of multiply-adds for one frame */
