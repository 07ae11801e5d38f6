#include "inference/cuda/libraries/cudnn.h"

#include "inference/cuda/libraries/libraries.h"

static bool gives_weights(const Node *node)
{
    return node->op == &convolution_weight_gradient_op;
}

static bool has_epilogue(const Node *node)
{
    return node->inputs[BIAS] || node->inputs[ADDEND] || node->rectify;
}

/* The graph API does not promise that a result may lie over one of its inputs. */
static bool overwrites_addend(const Stage *stage)
{
    const Node *addend = stage->node->inputs[ADDEND];
    return addend && !node_own_values(addend) &&
           stage_spot(stage, addend).offset == stage_spot(stage, stage->node).offset;
}

bool cudnn_should_fuse(const Stage *stage)
{
    const Node *node = stage->node;
    return node->op == &convolution_op && has_epilogue(node) && node->type == factor_type(node) &&
           !overwrites_addend(stage);
}

static Port open_bias(Stage *stage, ElementType type)
{
    Port port = port_open(stage, BIAS, type, AS_STORED);
    if (!stage->node->inputs[BIAS]) {
        size_t size = stage->node->shape.c * element_size(type);
        port.resident = stage_allocate(stage, arena_alloc(stage->arena, size), size); /* zeros */
    }
    return port;
}

static bool find_engine(Windowed *setup, Layer layer, Card *card)
{
    setup->layer = layer;
    setup->engine = (Engine){.type = layer.type};
    layer_describe(layer, &setup->engine.draft);
    return engine_find(&setup->engine, card);
}

static void prepare_windowed(Stage *stage)
{
    const Node *node = stage->node;
    ElementType type = factor_type(node);
    Windowed *setup = stage->setup = arena_alloc(stage->arena, sizeof *setup);
    bool fused = cudnn_should_fuse(stage) &&
                 find_engine(setup, (Layer){node, type, .fused = true}, stage->card);
    if (!fused && !find_engine(setup, (Layer){node, type}, stage->card)) {
        stage->declined = true;
        return;
    }

    setup->workspace = stage_reserve(stage, setup->engine.workspace);
    setup->ports[SLOT_FIRST] = port_open(stage, 0, type, AS_STORED);
    setup->ports[SLOT_SECOND] =
        port_open(stage, 1, type, gives_weights(node) ? AS_STORED : CHANNELS_FIRST);
    if (fused) {
        setup->ports[SLOT_BIAS] = open_bias(stage, type);
        setup->ports[SLOT_ADDEND] = port_open(stage, ADDEND, type, AS_STORED);
    } else if (has_epilogue(node) || gives_weights(node) || node->type != type) {
        setup->finishes = true;
        setup->bare = stage_reserve(stage, shape_size(node->shape) * element_size(type));
    }
}

static void launch_windowed(const Call *call)
{
    const Windowed *setup = call->setup;
    Layer layer = setup->layer;
    View result = setup->finishes ? (View){call->scratch + setup->bare, layer.type} : call->out;
    void *addresses[SLOTS] = {
        [SLOT_WORKSPACE] = call->scratch + setup->workspace, [SLOT_RESULT] = result.data};
    for (Slot slot = SLOT_FIRST; slot < SLOTS; slot++) {
        if (slot != SLOT_RESULT && setup->engine.draft.bytes[slot] > 0)
            addresses[slot] = port_read(&setup->ports[slot], call);
    }
    CUDNN(call->card, engine_enqueue(&setup->engine, call->card, call->stream, addresses));
    if (setup->finishes)
        finish_result(call, result, gives_weights(call->node) ? CHANNELS_FIRST : AS_STORED);
}

static void release_windowed(void *setup)
{
    engine_free(&((Windowed *)setup)->engine);
}

#define WINDOWED launch_windowed, prepare_windowed, suits_libraries, release_windowed

const Kernel cudnn_kernels[] = {
    {&convolution_op, WINDOWED},
    {&convolution_input_gradient_op, WINDOWED},
    {&convolution_weight_gradient_op, WINDOWED},
    {0},
};
