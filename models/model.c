#include "models/model.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "models/modules.h"

extern const Architecture polyp, polyp_fast, dinov2_dpt;

const Architecture *const architectures[] = {&polyp, &polyp_fast, &dinov2_dpt, NULL};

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

static Model *create_empty(const Architecture *architecture, int input_size)
{
    Model *model = xmalloc(sizeof *model);
    *model = (Model){architecture, input_size, .bf16_dice_cost = NAN, .int8_dice_cost = NAN};
    return model;
}

Model *model_create(const Architecture *architecture, int input_size, uint64_t seed)
{
    Model *model = create_empty(architecture, input_size);
    create_missing_tensors(model, (Net){.seed = seed});
    return model;
}

void model_add_prompts(Model *model, uint64_t seed)
{
    assert(model->architecture->promptable);
    model->has_prompts = true;
    create_missing_tensors(model, (Net){.seed = seed});
}

Model *model_create_like(const Model *model)
{
    Model *like = create_empty(model->architecture, model->input_size);
    like->has_prompts = model->has_prompts;
    create_missing_tensors(like, (Net){.blank = true});
    return like;
}

void model_free(Model *model)
{
    if (!model)
        return;
    state_free(&model->state);
    free(model->name);
    free(model->provenance);
    free(model);
}

Graph *model_graph(const Model *model, int batch)
{
    Net net = {0};
    Heads heads = net_build(&net, model, batch);
    if (heads.logits)
        graph_output(net.graph, "logits", heads.logits);
    if (heads.log_depth)
        graph_output(net.graph, "depth", op_exp(heads.log_depth));
    return net.graph;
}

Precision model_precision(const Model *model, const Device *device)
{
    if (device->precision != PRECISION_AUTO)
        return device->precision;
    bool worthwhile = device_accelerates(device, PRECISION_BF16);
    return worthwhile && model->bf16_dice_cost < TOLERATED_DICE_COST ? PRECISION_BF16
                                                                     : PRECISION_FP32;
}

Plan *model_compile(const Model *model, int batch, const Device *device)
{
    Device resolved = *device;
    resolved.precision = model_precision(model, device);
    return plan_compile(model_graph(model, batch), &resolved);
}

size_t model_parameters(const Model *model)
{
    size_t count = 0;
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
