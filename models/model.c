#include "models/model.h"

#include <assert.h>
#include <malloc.h>
#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "models/modules.h"

#define OTHER_DEPTHS "other_depths"

static const Shape OTHER_DEPTHS_SHAPE = {64, 64, 64, 1};

extern const Architecture polyp, polyp_fast, dinov2_dpt;
extern const Architecture unet, unet_gpm, unet_bilinear, unet_bilinear_gpm, unetpp, unetpp_gpm,
    unetpp_ds, unetpp_ds_gpm, attention_unet, attention_unet_gpm, resunet, resunet_gpm;
extern const Architecture unet_v2, unet_v2_gpm, vm_unet_v2, vm_unet_v2_gpm, depth_anything_v2_s,
    vggt;

/* clang-format off */
const Architecture *const architectures[] = {
    &polyp,
    &polyp_fast,
    &unet, &unet_gpm,
    &unet_bilinear, &unet_bilinear_gpm,
    &unetpp, &unetpp_gpm,
    &unetpp_ds, &unetpp_ds_gpm,
    &attention_unet, &attention_unet_gpm,
    &resunet, &resunet_gpm,
    &unet_v2, &unet_v2_gpm,
    &vm_unet_v2, &vm_unet_v2_gpm,
    &dinov2_dpt,
    &depth_anything_v2_s,
    &vggt,
    NULL,
};
/* clang-format on */

const Architecture *architecture_find(const char *name, Error *error)
{
    for (size_t i = 0; architectures[i]; i++) {
        if (strcmp(architectures[i]->name, name) == 0)
            return architectures[i];
    }
    Buffer known = {0};
    for (size_t i = 0; architectures[i]; i++)
        buffer_printf(&known, "%s%s", i ? ", " : "", architectures[i]->name);
    error_set(error, ERROR_USAGE, "unknown architecture '%s'; this release has %s", name,
              (char *)known.data);
    buffer_free(&known);
    return NULL;
}

bool architecture_check_size(const Architecture *architecture, int input_size, Error *error)
{
    int multiple = architecture->size_multiple;
    if (input_size >= multiple && input_size <= MODEL_MAX_INPUT_SIZE && input_size % multiple == 0)
        return true;
    return failure(error, ERROR_USAGE, "the input size of %s is a multiple of %d up to %d, not %d",
                   architecture->name, multiple, MODEL_MAX_INPUT_SIZE, input_size);
}

bool architecture_check_options(const Architecture *architecture, ModelOptions options,
                                Error *error)
{
    double steps = options.width * WIDTH_STEPS;
    if (!architecture->scalable && options.width != 1)
        return failure(error, ERROR_USAGE, "%s has only a width of 1, not %g", architecture->name,
                       options.width);
    if (!architecture->takes_prior && (options.gpm_order || options.prior))
        return failure(error, ERROR_USAGE, "%s is no -gpm variant, and has no options for GPM",
                       architecture->name);
    if (!(steps >= 1 && options.width <= MAX_WIDTH && steps == floor(steps)))
        return failure(error, ERROR_USAGE,
                       "the width is a factor on the published numbers of channels: a multiple of "
                       "%g up to %d, not %g",
                       1.0 / WIDTH_STEPS, MAX_WIDTH, options.width);
    return true;
}

/* The net says how they start. */
static void create_missing_tensors(Model *model, Net net)
{
    net.new_state = &model->state;
    Heads heads = net_build(&net, model, 1);
    if (model->has_prompts)
        prompt_decode(&net, heads.skips);
    model->has_masks = heads.logits;
    model->has_depth = heads.log_depth;
    graph_free(net.graph);
}

static Model *create(const Architecture *architecture, int input_size, ModelOptions options,
                     Net net)
{
    Model *model = xmalloc(sizeof *model);
    *model =
        (Model){architecture, input_size, options, .bf16_dice_cost = NAN, .int8_dice_cost = NAN};
    create_missing_tensors(model, net);
    if (options.prior == PRIOR_ANOTHER_FRAME)
        state_add(&model->state, OTHER_DEPTHS, OTHER_DEPTHS_SHAPE, ROLE_STATISTIC);
    return model;
}

Model *model_create(const Architecture *architecture, int input_size, uint64_t seed)
{
    return model_create_with(architecture, input_size, PUBLISHED_OPTIONS, seed);
}

Model *model_create_with(const Architecture *architecture, int input_size, ModelOptions options,
                         uint64_t seed)
{
    return create(architecture, input_size, options, (Net){.seed = seed});
}

Model *model_create_blank(const Architecture *architecture, int input_size, ModelOptions options)
{
    return create(architecture, input_size, options, (Net){.blank = true});
}

void model_add_prompts(Model *model, uint64_t seed)
{
    assert(model->architecture->promptable);
    model->has_prompts = true;
    create_missing_tensors(model, (Net){.seed = seed});
}

Model *model_create_like(const Model *model)
{
    Model *like = model_create_blank(model->architecture, model->input_size, model->options);
    if (model->has_prompts)
        model_add_prompts(like, 0);
    if (model->depth_model)
        model_set_depth_model(like, model->depth_model);
    return like;
}

Model *model_create_from(const Model *model, ModelOptions options, uint64_t seed)
{
    Model *changed = model_create_with(model->architecture, model->input_size, options, seed);
    for (size_t i = 0; i < changed->state.count; i++) {
        Tensor *tensor = changed->state.tensors[i];
        const Tensor *old = state_find(&model->state, tensor->name);
        if (old && shape_equal(old->shape, tensor->shape))
            memcpy(tensor->values, old->values, shape_size(old->shape) * sizeof(float));
    }
    return changed;
}

Model *model_share(Model *model)
{
    if (model)
        model->sharers++;
    return model;
}

void model_free(Model *model)
{
    if (!model || model->sharers-- > 0)
        return;
    model_free(model->depth_model);
    for (size_t i = 0; i < model->member_count; i++)
        model_free(model->members[i]);
    free(model->members);
    state_free(&model->state);
    free(model->name);
    free(model->provenance);
    free(model);
}

void model_set_depth_model(Model *model, Model *depth_model)
{
    assert(model->architecture->takes_prior);
    Model *earlier = model->depth_model;
    model->depth_model = model_share(depth_model);
    model->has_depth = depth_model;
    model_free(earlier);
}

bool model_check_as_depth_model(const Model *model, Error *error)
{
    if (model->has_depth && !model->depth_model && model->member_count == 0)
        return true;
    return failure(error, ERROR_USAGE, "%s does not itself estimate depth",
                   model->name ? model->name : model->architecture->name);
}

bool model_needs_prior(const Model *model)
{
    bool needs = model->architecture->takes_prior && !model->depth_model;
    for (size_t i = 0; i < model->member_count; i++)
        needs |= model_needs_prior(model->members[i]);
    return needs;
}

bool model_needs_maps(const Model *model)
{
    return model_needs_prior(model) && model->options.prior == PRIOR_OWN;
}

bool model_check_needs_no_maps(const Model *model, Error *error)
{
    return !model_needs_maps(model) ||
           failure(error, ERROR_USAGE,
                   "this model needs a depth map with each frame: a request's `depth`, or a data "
                   "set's depth/. Or give it a depth model with `polypd convert --depth-model`");
}

Tensor *model_other_depths(const Model *model)
{
    return model->options.prior == PRIOR_ANOTHER_FRAME ? state_find(&model->state, OTHER_DEPTHS)
                                                       : NULL;
}

void model_drop_weights(Model *model)
{
    for (size_t i = 0; i < model->state.count; i++) {
        Tensor *tensor = model->state.tensors[i];
        if (tensor != model_other_depths(model)) {
            free(tensor->values);
            tensor->values = NULL;
        }
    }
    for (size_t i = 0; i < model->member_count; i++)
        model_drop_weights(model->members[i]);
    if (model->depth_model)
        model_drop_weights(model->depth_model);
    malloc_trim(0);
}

const char *const skip_names[SKIPS] = {"features0", "features1", "features2", "features3"};

static Graph *build_for_inference(const Model *model, int batch, bool with_skips)
{
    Net net = {0};
    Heads heads = net_build(&net, model, batch);
    if (heads.logits)
        graph_output(net.graph, "logits", heads.logits);
    if (heads.log_depth)
        graph_output(net.graph, "depth", op_exp(heads.log_depth));
    for (int i = 0; with_skips && i < SKIPS; i++)
        graph_output(net.graph, skip_names[i], heads.skips[i]);
    return net.graph;
}

Graph *model_graph(const Model *model, int batch)
{
    return build_for_inference(model, batch, false);
}

bool model_check_prompts(const Model *model, Error *error)
{
    if (model->has_prompts)
        return true;
    return failure(error, ERROR_USAGE, "this model takes no prompts, neither points nor a box: %s",
                   model->architecture->promptable ? "it was trained without them"
                                                   : "its architecture has no decoder for them");
}

Graph *model_prompt_graph(const Model *model)
{
    Graph *whole = build_for_inference(model, 1, true);
    Net net = {graph_create(), &model->state};
    Node *skips[SKIPS];
    for (int i = 0; i < SKIPS; i++) {
        Shape shape = graph_find(whole, skip_names[i])->shape;
        skips[i] = graph_input(net.graph, skip_names[i], shape, TYPE_FLOAT);
    }
    graph_free(whole);
    graph_output(net.graph, "logits", prompt_decode(&net, skips));
    return net.graph;
}

double model_dice_cost(const Model *model, Precision precision)
{
    if (precision == PRECISION_INT8)
        return model->int8_dice_cost;
    return precision == PRECISION_BF16 ? model->bf16_dice_cost : 0;
}

Precision model_precision(const Model *model, const Device *device)
{
    if (device->precision != PRECISION_AUTO)
        return device->precision;
    for (Precision fastest = PRECISION_INT8; fastest > PRECISION_FP32; fastest--) {
        if (device_accelerates(device, fastest) &&
            model_dice_cost(model, fastest) < TOLERATED_DICE_COST)
            return fastest;
    }
    return PRECISION_FP32;
}

static Plan *compile(const Model *model, Graph *graph, const Device *device)
{
    Device resolved = *device;
    resolved.precision = model_precision(model, device);
    return plan_compile(graph, &resolved);
}

Plan *model_compile(const Model *model, int batch, const Device *device)
{
    return compile(model, model_graph(model, batch), device);
}

Plan *model_compile_with_skips(const Model *model, int batch, const Device *device)
{
    return compile(model, build_for_inference(model, batch, true), device);
}

size_t model_parameters(const Model *model)
{
    size_t count = model->depth_model ? model_parameters(model->depth_model) : 0;
    for (size_t i = 0; i < model->member_count; i++)
        count += model_parameters(model->members[i]);
    for (size_t i = 0; i < model->state.count; i++) {
        if (tensor_is_trained(model->state.tensors[i]))
            count += shape_size(model->state.tensors[i]->shape);
    }
    return count;
}

double model_gmac(const Model *model)
{
    Graph *graph = model_graph(model, 1);
    double multiply_adds = graph_multiply_adds(graph);
    graph_free(graph);
    return multiply_adds / 1e9;
}
