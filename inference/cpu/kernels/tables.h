/* Each file's table of kernels, at the level being compiled. */
#pragma once

#include "inference/cpu/kernels/vector.h"

extern const Kernel AT_LEVEL(unary_kernels)[], AT_LEVEL(binary_kernels)[],
    AT_LEVEL(reduce_kernels)[], AT_LEVEL(scaling_kernels)[], AT_LEVEL(depthwise_kernels)[],
    AT_LEVEL(single_map_kernels)[], AT_LEVEL(banded_kernels)[], AT_LEVEL(product_kernels)[],
    AT_LEVEL(outer_product_kernels)[], AT_LEVEL(batch_norm_kernels)[], AT_LEVEL(resample_kernels)[],
    AT_LEVEL(max_pool_kernels)[], AT_LEVEL(scan_kernels)[], AT_LEVEL(update_kernels)[],
    AT_LEVEL(rearrange_kernels)[], AT_LEVEL(layer_norm_kernels)[], AT_LEVEL(attention_kernels)[];
