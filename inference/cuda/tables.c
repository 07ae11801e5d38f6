#include "inference/cuda/libraries/libraries.h"

extern const Kernel plain_product_kernels[], attention_kernels[], chain_kernels[],
    convolution_kernels[], gate_kernels[], layer_norm_kernels[], max_pool_kernels[], norm_kernels[],
    rearrange_kernels[], reduce_kernels[], resample_kernels[], scaling_kernels[], scan_kernels[],
    update_kernels[], custom_kernels[];

/* The special cases of an op come before the general one. */
/* clang-format off */
const Kernel *const cuda_kernel_tables[] = {
    cublas_kernels,
    cudnn_kernels,
    sdpa_kernels,
    plain_product_kernels,
    attention_kernels,
    chain_kernels,
    convolution_kernels,
    gate_kernels,
    layer_norm_kernels,
    max_pool_kernels,
    norm_kernels,
    rearrange_kernels,
    reduce_kernels,
    resample_kernels,
    scaling_kernels,
    scan_kernels,
    update_kernels,
    custom_kernels,
    NULL,
};
/* clang-format on */
