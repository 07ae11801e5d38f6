#include "inference/cuda/libraries/layer.h"

enum {
    ALIGNMENT = 16,     /* bytes: what tensor cores need */
    MAX_OPERATIONS = 4, /* convolution, addend, bias, ReLU */
};

/* What cuDNN calls the parts of each direction. */
typedef struct {
    const Op *op;
    cudnnBackendDescriptorType_t kind;
    cudnnBackendAttributeName_t first, second, result, geometry, alpha, beta;
    Slot weights;
} Direction;

static const Direction directions[] = {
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

static const cudnnDataType_t FP32 = CUDNN_DATA_FLOAT;

typedef struct {
    Layer layer;
    const Direction *direction;
    Pool *pool;
    Descriptor operations[MAX_OPERATIONS];
    int count;
} Draft;

Shape layer_shape(Layer layer, Slot slot)
{
    const Node *node = layer.node;
    switch (slot) {
    case SLOT_FIRST:
    case SLOT_SECOND:
        return node->inputs[slot - SLOT_FIRST]->shape;
    case SLOT_BIAS:
        return layer.fused ? (Shape){1, 1, 1, node->shape.c} : (Shape){0};
    case SLOT_ADDEND:
        return layer.fused && node->inputs[ADDEND] ? node->shape : (Shape){0};
    default:
        return node->shape;
    }
}

/* Sizes are always listed as N, C, H, W. Only the strides say that the channels are innermost. */
static Descriptor start_tensor(Pool *pool, Shape shape, ElementType type, int64_t id)
{
    static const cudnnDataType_t types[] = {[TYPE_FLOAT] = CUDNN_DATA_FLOAT,
                                            [TYPE_BF16] = CUDNN_DATA_BFLOAT16,
                                            [TYPE_FP16] = CUDNN_DATA_HALF};
    int64_t row = (int64_t)shape.w * shape.c, alignment = ALIGNMENT;
    int64_t sizes[] = {shape.n, shape.c, shape.h, shape.w};
    int64_t strides[] = {shape.h * row, 1, row, shape.c};

    Descriptor tensor = descriptor_create(pool, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    descriptor_set(pool, tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1,
                   &types[type]);
    descriptor_set(pool, tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, sizes);
    descriptor_set(pool, tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, strides);
    descriptor_set(pool, tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    descriptor_set(pool, tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &alignment);
    return tensor;
}

static Descriptor bound_tensor(const Draft *draft, Slot slot)
{
    Shape shape = layer_shape(draft->layer, slot);
    if (slot == draft->direction->weights)
        shape = (Shape){shape.c, shape.n, shape.h, shape.w};
    return descriptor_finalize(draft->pool,
                               start_tensor(draft->pool, shape, draft->layer.type, slot));
}

/* For the next operation. What passes between two of them is in fp32, and never stored. */
static Descriptor result_tensor(const Draft *draft, bool last)
{
    if (last)
        return bound_tensor(draft, SLOT_RESULT);
    Pool *pool = draft->pool;
    Descriptor tensor =
        start_tensor(pool, draft->layer.node->shape, TYPE_FLOAT, SLOTS + draft->count);
    descriptor_set(pool, tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1,
                   &(bool){true});
    return descriptor_finalize(pool, tensor);
}

static Descriptor describe_geometry(Pool *pool, const Convolution *conv)
{
    cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    int64_t axes = 2, dilations[] = {1, 1};
    int64_t paddings[] = {conv->padding, conv->padding}, strides[] = {conv->stride, conv->stride};

    Descriptor it = descriptor_create(pool, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &FP32);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1,
                   &mode);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &axes);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, paddings);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, paddings);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, dilations);
    descriptor_set(pool, it, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, strides);
    return descriptor_finalize(pool, it);
}

/* These two return the operation's result. */

static Descriptor add_convolution(Draft *draft, bool last)
{
    const Direction *names = draft->direction;
    Pool *pool = draft->pool;
    Descriptor geometry = describe_geometry(pool, node_convolution(draft->layer.node));
    Descriptor result = result_tensor(draft, last);

    Descriptor operation = descriptor_create(pool, names->kind);
    descriptor_link(pool, operation, names->first, bound_tensor(draft, SLOT_FIRST));
    descriptor_link(pool, operation, names->second, bound_tensor(draft, SLOT_SECOND));
    descriptor_link(pool, operation, names->result, result);
    descriptor_link(pool, operation, names->geometry, geometry);
    descriptor_set(pool, operation, names->alpha, CUDNN_TYPE_FLOAT, 1, &(float){1});
    descriptor_set(pool, operation, names->beta, CUDNN_TYPE_FLOAT, 1, &(float){0});
    draft->operations[draft->count++] = descriptor_finalize(pool, operation);
    return result;
}

static Descriptor add_pointwise(Draft *draft, cudnnPointwiseMode_t mode, Descriptor x,
                                Descriptor operand, bool last)
{
    Pool *pool = draft->pool;
    Descriptor function = descriptor_create(pool, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    descriptor_set(pool, function, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode);
    descriptor_set(pool, function, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &FP32);
    descriptor_finalize(pool, function);
    Descriptor result = result_tensor(draft, last);

    Descriptor operation = descriptor_create(pool, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    descriptor_link(pool, operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function);
    descriptor_link(pool, operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x);
    if (operand)
        descriptor_link(pool, operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, operand);
    descriptor_link(pool, operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    draft->operations[draft->count++] = descriptor_finalize(pool, operation);
    return result;
}

/* cuDNN has precompiled engines for this order alone, and only with a bias. */
static void add_epilogue(Draft *draft, Descriptor x)
{
    const Node *node = draft->layer.node;
    if (node->inputs[ADDEND])
        x = add_pointwise(draft, CUDNN_POINTWISE_ADD, x, bound_tensor(draft, SLOT_ADDEND), false);
    x = add_pointwise(draft, CUDNN_POINTWISE_ADD, x, bound_tensor(draft, SLOT_BIAS),
                      !node->rectify);
    if (node->rectify)
        add_pointwise(draft, CUDNN_POINTWISE_RELU_FWD, x, NULL, true);
}

void name_handle(const Card *card, Pool *pool, Descriptor descriptor,
                 cudnnBackendAttributeName_t attribute)
{
    if (card->cudnn)
        descriptor_set(pool, descriptor, attribute, CUDNN_TYPE_HANDLE, 1, &card->cudnn);
}

Descriptor layer_describe(Layer layer, const Card *card, Pool *pool)
{
    Draft draft = {layer, directions, pool};
    while (draft.direction->op != layer.node->op)
        draft.direction++;
    Descriptor convolved = add_convolution(&draft, !layer.fused);
    if (layer.fused)
        add_epilogue(&draft, convolved);

    Descriptor graph = descriptor_create(pool, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    descriptor_set(pool, graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                   draft.count, draft.operations);
    name_handle(card, pool, graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
    return descriptor_finalize(pool, graph);
}
