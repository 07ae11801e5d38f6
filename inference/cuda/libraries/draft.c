#include "inference/cuda/libraries/draft.h"

enum {
    ALIGNMENT = 16 /* bytes: what tensor cores need */
};

static const cudnnDataType_t data_types[] = {[TYPE_FLOAT] = CUDNN_DATA_FLOAT,
                                             [TYPE_BF16] = CUDNN_DATA_BFLOAT16,
                                             [TYPE_FP16] = CUDNN_DATA_HALF};

static Descriptor start_tensor(Pool *pool, Extent extent, int64_t id)
{
    Descriptor it = descriptor_create(pool, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    descriptor_set(pool, it, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1,
                   &data_types[extent.type]);
    descriptor_set(pool, it, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, AXIS_COUNT,
                   extent.sizes);
    descriptor_set(pool, it, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, AXIS_COUNT,
                   extent.strides);
    descriptor_set(pool, it, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id);
    descriptor_set(pool, it, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1,
                   &(int64_t){ALIGNMENT});
    return it;
}

static Descriptor flagged_tensor(Pool *pool, Extent extent, int64_t id,
                                 cudnnBackendAttributeName_t flag)
{
    Descriptor tensor = start_tensor(pool, extent, id);
    descriptor_set(pool, tensor, flag, CUDNN_TYPE_BOOLEAN, 1, &(bool){true});
    return descriptor_finalize(pool, tensor);
}

Descriptor draft_tensor(Draft *draft, Slot slot, Extent extent)
{
    size_t last = 0;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        last += (extent.sizes[axis] - 1) * extent.strides[axis];
    draft->bytes[slot] = (last + 1) * element_size(extent.type);
    return descriptor_finalize(&draft->pool, start_tensor(&draft->pool, extent, slot));
}

Descriptor draft_scalar(Draft *draft, Slot slot, float value)
{
    draft->scalars[slot] = value;
    Extent single = {{1, 1, 1, 1}, {1, 1, 1, 1}, TYPE_FLOAT};
    return flagged_tensor(&draft->pool, single, slot, CUDNN_ATTR_TENSOR_IS_BY_VALUE);
}

Descriptor draft_virtual(Draft *draft, Extent extent)
{
    return flagged_tensor(&draft->pool, extent, SLOTS + draft->virtual_count++,
                          CUDNN_ATTR_TENSOR_IS_VIRTUAL);
}

void draft_add(Draft *draft, Descriptor operation)
{
    draft->operations[draft->count++] = descriptor_finalize(&draft->pool, operation);
}

void draft_set_fp32(Draft *draft, Descriptor descriptor, cudnnBackendAttributeName_t name)
{
    descriptor_set(&draft->pool, descriptor, name, CUDNN_TYPE_DATA_TYPE, 1,
                   &data_types[TYPE_FLOAT]);
}

Descriptor draft_pointwise(Draft *draft, cudnnPointwiseMode_t mode, Descriptor x,
                           Descriptor operand, Descriptor result)
{
    Pool *pool = &draft->pool;
    Descriptor function = descriptor_create(pool, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    descriptor_set(pool, function, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode);
    draft_set_fp32(draft, function, CUDNN_ATTR_POINTWISE_MATH_PREC);
    descriptor_finalize(pool, function);

    Descriptor operation = descriptor_create(pool, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    descriptor_link(pool, operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function);
    descriptor_link(pool, operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x);
    if (operand)
        descriptor_link(pool, operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, operand);
    descriptor_link(pool, operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    draft_add(draft, operation);
    return result;
}
