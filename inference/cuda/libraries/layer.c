#include "inference/cuda/libraries/layer.h"

/* What cuDNN calls the parts of each direction. */
typedef struct {
    const Op *op;
    cudnnBackendDescriptorType_t kind;
    cudnnBackendAttributeName_t first, second, result, geometry, alpha, beta;
    Slot weights;
} OperationNames;

static const OperationNames directions[] = {
    {
        &convolution_op,
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
        SLOT_SECOND,
    },
    {
        &convolution_input_gradient_op,
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
        SLOT_SECOND,
    },
    {
        &convolution_weight_gradient_op,
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
        SLOT_RESULT,
    },
};

static const OperationNames *direction_of(Layer layer)
{
    const OperationNames *direction = directions;
    while (direction->op != layer.node->op)
        direction++;
    return direction;
}

/* Sizes are always listed as N, C, H, W. Only the strides say that the channels are innermost. */
static Extent extent_of(Shape shape, ElementType type)
{
    int64_t row = (int64_t)shape.w * shape.c;
    return (Extent){{shape.n, shape.c, shape.h, shape.w}, {shape.h * row, 1, row, shape.c}, type};
}

static Descriptor bound_tensor(Layer layer, Draft *draft, Slot slot)
{
    Shape shape = layer.node->shape;
    if (slot == SLOT_FIRST || slot == SLOT_SECOND)
        shape = layer.node->inputs[slot - SLOT_FIRST]->shape;
    else if (slot == SLOT_BIAS)
        shape = (Shape){1, 1, 1, shape.c};
    if (slot == direction_of(layer)->weights)
        shape = (Shape){shape.c, shape.n, shape.h, shape.w};
    return draft_tensor(draft, slot, extent_of(shape, layer.type));
}

/* For the next operation. What passes between two of them is in fp32. */
static Descriptor result_tensor(Layer layer, Draft *draft, bool last)
{
    return last ? bound_tensor(layer, draft, SLOT_RESULT)
                : draft_virtual(draft, extent_of(layer.node->shape, TYPE_FLOAT));
}

static Descriptor describe_geometry(Draft *draft, const Convolution *conv)
{
    Pool *pool = &draft->pool;
    cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    int64_t axes = 2, dilations[] = {1, 1};
    int64_t paddings[] = {conv->padding, conv->padding}, strides[] = {conv->stride, conv->stride};

    Descriptor it = descriptor_create(pool, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    draft_set_fp32(draft, it, CUDNN_ATTR_CONVOLUTION_COMP_TYPE);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1,
                   &mode);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &axes);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, paddings);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, paddings);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, dilations);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, strides);
    return descriptor_finalize(pool, it);
}

/* Returns its result. */
static Descriptor add_convolution(Layer layer, Draft *draft)
{
    const OperationNames *names = direction_of(layer);
    Pool *pool = &draft->pool;
    Descriptor geometry = describe_geometry(draft, node_convolution(layer.node));
    Descriptor result = result_tensor(layer, draft, !layer.fused);

    Descriptor operation = descriptor_create(pool, names->kind);
    descriptor_link(pool, operation, names->first, bound_tensor(layer, draft, SLOT_FIRST));
    descriptor_link(pool, operation, names->second, bound_tensor(layer, draft, SLOT_SECOND));
    descriptor_link(pool, operation, names->result, result);
    descriptor_link(pool, operation, names->geometry, geometry);
    descriptor_set(pool, operation, names->alpha, CUDNN_TYPE_FLOAT, 1, &(float){1});
    descriptor_set(pool, operation, names->beta, CUDNN_TYPE_FLOAT, 1, &(float){0});
    draft_add(draft, operation);
    return result;
}

/* cuDNN has precompiled engines for this order alone, and only with a bias. */
static void add_epilogue(Layer layer, Draft *draft, Descriptor x)
{
    const Node *node = layer.node;
    if (node->inputs[ADDEND])
        x = draft_pointwise(draft, CUDNN_POINTWISE_ADD, x, bound_tensor(layer, draft, SLOT_ADDEND),
                            result_tensor(layer, draft, false));
    x = draft_pointwise(draft, CUDNN_POINTWISE_ADD, x, bound_tensor(layer, draft, SLOT_BIAS),
                        result_tensor(layer, draft, !node->rectify));
    if (node->rectify)
        draft_pointwise(draft, CUDNN_POINTWISE_RELU_FWD, x, NULL,
                        result_tensor(layer, draft, true));
}

void layer_describe(Layer layer, Draft *draft)
{
    Descriptor convolved = add_convolution(layer, draft);
    if (layer.fused)
        add_epilogue(layer, draft, convolved);
}
