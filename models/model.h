/* A model is an architecture, the size of its input, and state to go with them.
 *
 * Its graph takes "image", uint8 RGB [batch, size, size, 3], and gives "logits", "depth" or both:
 * [batch, h, w, 1], no larger than the input and to be enlarged by half-pixel bilinear
 * interpolation. Depth is relative and positive; larger is farther.
 *
 * A "-gpm" model that has a depth model runs it in the same graph. One without also takes "prior",
 * a depth map of a quarter of the input's side, in any unit and with 0 where it is not known. */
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

    /* Deep supervision: if there are any, training scores these logits in place of the others. */
    Node *supervised[SKIPS];
} Heads;

typedef struct {
    const char *name;
    const char *summary;
    const char *trunk; /* on Hugging Face; its tensors are those whose names start with "trunk." */
    int input_size;    /* the default */
    int size_multiple; /* of any other */
    bool transformer;  /* a trunk that large learning rates ruin */
    bool promptable;
    bool scalable;    /* its channels come from net_channels(), so it has a width */
    bool takes_prior; /* a "-gpm" variant: it finds a depth map in net->prior */
    Heads (*build)(Net *net, Node *image);
} Architecture;

/* Defines `symbol` and `symbol_gpm`, which share the other fields. */
#define WITH_AND_WITHOUT_GPM(symbol, its_name, its_summary, ...)                           \
    const Architecture symbol = {its_name, its_summary, __VA_ARGS__};                      \
    const Architecture symbol##_gpm = {its_name "-gpm", its_summary "; GPM on four skips", \
                                       .takes_prior = true, __VA_ARGS__}

/* Ends in NULL. */
extern const Architecture *const architectures[];

/* The error lists the known names. */
const Architecture *architecture_find(const char *name, Error *error);

enum {
    MODEL_VERSION_LENGTH = 12,
    MODEL_MAX_INPUT_SIZE = 2048,
};

typedef enum {
    GPM_DEEPEST_FIRST, /* the paper's "Bottom to Top" */
    GPM_SHALLOWEST_FIRST,
} GpmOrder;

enum {
    WIDTH_STEPS = 16, /* in a width of 1; every published number of channels is a multiple */
    MAX_WIDTH = 2,
};

typedef enum {
    PRIOR_OWN,
    PRIOR_ANOTHER_FRAME, /* the control: as much depth, but none that belongs to the frame */
} PriorOwner;

/* What sets two models of one architecture and input size apart, other than their weights. */
typedef struct {
    double width; /* a factor on the published numbers of channels */
    GpmOrder gpm_order;
    PriorOwner prior;
} ModelOptions;

#define PUBLISHED_OPTIONS ((ModelOptions){.width = 1})

/* A lower precision is used by default only if it is known to cost less Dice than this. */
#define TOLERATED_DICE_COST 0.003

/* How the weight file holds the large tensors: see storage.h. */
typedef enum {
    STORAGE_FP32,
    STORAGE_INT8,
} Storage;

typedef struct Model Model;

struct Model {
    const Architecture *architecture;
    int input_size;
    ModelOptions options;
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

    Model *depth_model; /* optional, in a "-gpm" model: what estimates its prior */

    /* Of an ensemble, which has no state of its own. */
    Model **members;
    size_t member_count;
    bool flips;

    int sharers; /* owners, beyond the first */
};

bool architecture_check_size(const Architecture *architecture, int input_size, Error *error);

bool architecture_check_options(const Architecture *architecture, ModelOptions options,
                                Error *error);

/* With freshly initialised weights. */
Model *model_create(const Architecture *architecture, int input_size, uint64_t seed);
Model *model_create_with(const Architecture *architecture, int input_size, ModelOptions options,
                         uint64_t seed);

/* With its weights unset, which is quick and takes no memory: to count them, or to fill them in. */
Model *model_create_blank(const Architecture *architecture, int input_size, ModelOptions options);

/* Gives a model of a promptable architecture a freshly initialised prompt decoder. */
void model_add_prompts(Model *model, uint64_t seed);

/* With the tensors that its architecture, size, options and `has_prompts` call for, to be filled.
 * It shares the depth model. */
Model *model_create_like(const Model *model);

/* With other options. Tensors that both have are copied, and the rest freshly initialised. */
Model *model_create_from(const Model *model, ModelOptions options, uint64_t seed);

/* For another owner, who calls model_free() too. NULL stays NULL. */
Model *model_share(Model *model);
void model_free(Model *model);

/* Shares the depth model, in place of any earlier one. With NULL, the prior has to be supplied. */
void model_set_depth_model(Model *model, Model *depth_model);

/* Whether that model can be another's depth model. */
bool model_check_as_depth_model(const Model *model, Error *error);

/* Whether its graph takes "prior". */
bool model_needs_prior(const Model *model);

/* Whether that has to come from its users, as a depth map with every frame; and as an error. */
bool model_needs_maps(const Model *model);
bool model_check_needs_no_maps(const Model *model, Error *error);

/* The control keeps some training frames' depth maps, to be scored with. NULL for other models. */
Tensor *model_other_depths(const Model *model);

/* Frees the values of the model and of those within it, once the last plan has been compiled for a
 * CPU. None of them can be compiled or saved after that. */
void model_drop_weights(Model *model);

static inline int model_prior_size(const Model *model)
{
    return model->input_size / 4;
}

/* The graph for inference. It refers to the model's state. */
Graph *model_graph(const Model *model, int batch);

double model_dice_cost(const Model *model, Precision precision);

/* The device's precision, or for "auto" the fastest one that is known to keep the model's Dice. */
Precision model_precision(const Model *model, const Device *device);

/* The graph for inference, compiled at model_precision(). */
Plan *model_compile(const Model *model, int batch, const Device *device);

/* Prompts are answered in two parts, so that the first can serve many of them. This plan also gives
 * the skips, under these names ... */
extern const char *const skip_names[SKIPS];
Plan *model_compile_with_skips(const Model *model, int batch, const Device *device);

/* ... and this graph takes them and "prompts", for one frame, to "logits". */
Graph *model_prompt_graph(const Model *model);

/* Fails with ERROR_USAGE unless the model has a decoder for prompts. */
bool model_check_prompts(const Model *model, Error *error);

/* Both include a depth model's and members'. */
size_t model_parameters(const Model *model);
double model_gmac(const Model *model); /* billions of multiply-adds for one frame */
