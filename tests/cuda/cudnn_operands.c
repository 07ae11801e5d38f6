/* A graph's tensors: as they are described, and as a variant pack places them. */
#include "tests/cuda/cudnn.h"
#include "tests/cuda/shim.h"

static bool has_flag(const Record *tensor, cudnnBackendAttributeName_t name)
{
    return record_find(tensor, name) && *(const bool *)record_values(tensor, name);
}

Operand operand_read(const Record *operation, cudnnBackendAttributeName_t name)
{
    const Record *tensor = *(const Record *const *)record_values(operation, name);
    cudnnDataType_t type = VALUE(cudnnDataType_t, tensor, TENSOR_DATA_TYPE);
    Operand operand = {
        .view.type = type == CUDNN_DATA_FLOAT  ? TYPE_FLOAT
                     : type == CUDNN_DATA_HALF ? TYPE_FP16
                                               : TYPE_BF16,
        .id = VALUE(int64_t, tensor, TENSOR_UNIQUE_ID),
        .alignment = VALUE(int64_t, tensor, TENSOR_BYTE_ALIGNMENT),
        .is_virtual = has_flag(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL),
        .by_value = has_flag(tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE),
    };
    size_t size = sizeof operand.view.sizes;
    memcpy(operand.view.sizes, record_values(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS), size);
    memcpy(operand.view.strides, record_values(tensor, CUDNN_ATTR_TENSOR_STRIDES), size);
    return operand;
}

void operand_bind(Operand *operand, const Record *pack)
{
    const Attribute *ids = record_find(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    void *const *addresses = record_values(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    for (int i = 0; i < ids->count; i++) {
        if (((const int64_t *)ids->values)[i] == operand->id)
            operand->view.data = addresses[i];
    }
    if (operand->by_value)
        operand->value = *(const float *)operand->view.data; /* on the host, and read at once */
    else
        strided_check(&operand->view, operand->alignment, "a tensor of a cuDNN graph");
}

Strided workspace_bind(const Record *pack, size_t size)
{
    Strided workspace = strided_bytes(VALUE(void *, pack, VARIANT_PACK_WORKSPACE), size);
    strided_check(&workspace, TENSOR_CORE_ALIGNMENT, "cuDNN's workspace");
    return workspace;
}
