#include "inference/cuda/custom.h"

const Op custom_op = {.name = "custom"};

static void launch_custom(const Call *call)
{
    const Custom *custom = call->node->parameters;
    custom->launch(call);
}

static void prepare_custom(Stage *stage)
{
    const Custom *custom = stage->node->parameters;
    if (custom->prepare)
        custom->prepare(stage);
}

const Kernel custom_kernels[] = {
    {&custom_op, launch_custom, prepare_custom},
    {0},
};
