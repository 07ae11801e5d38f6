#include "inference/cpu/kernels/tables.h"

#include "inference/cpu/cpu.h"

#define QUOTE(word) #word
#define QUOTE_EXPANDED(word) QUOTE(word)

/* The special cases of convolution come before the general one. */
static KernelTables tables = {
    AT_LEVEL(depthwise_kernels),  AT_LEVEL(single_map_kernels),
#if defined(USES_AVX512) || defined(USES_AVX2)
    AT_LEVEL(banded_kernels),
#endif
    AT_LEVEL(product_kernels),    AT_LEVEL(outer_product_kernels), AT_LEVEL(unary_kernels),
    AT_LEVEL(binary_kernels),     AT_LEVEL(reduce_kernels),        AT_LEVEL(scaling_kernels),
    AT_LEVEL(batch_norm_kernels), AT_LEVEL(resample_kernels),      AT_LEVEL(max_pool_kernels),
    AT_LEVEL(scan_kernels),       AT_LEVEL(update_kernels),        AT_LEVEL(rearrange_kernels),
    AT_LEVEL(layer_norm_kernels), AT_LEVEL(attention_kernels),     NULL,
};

/* Every processor with bf16 has VNNI too. */
const KernelSet AT_LEVEL(kernel_set) = {&cpu_backend, QUOTE_EXPANDED(CPU_LEVEL), MULTIPLIES_BF16,
                                        tables, .multiplies_int8 = MULTIPLIES_BF16};

/* VNNI is one instruction in one loop, so it shares the rest of its level's build. */
#if (defined(USES_AVX512) || defined(USES_AVX2)) && !defined(__AVX512BF16__)
const KernelSet AT_LEVEL(vnni_kernel_set) = {&cpu_backend, QUOTE_EXPANDED(CPU_LEVEL) "vnni", false,
                                             tables, .multiplies_int8 = true};
#endif
