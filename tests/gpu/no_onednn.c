/* Takes the place of inference/cpu/onednn.c. It is tuned for nothing, so the CPU's own product does
 * every convolution, and the rest is never called. */
#include <stdlib.h>

#include "inference/cpu/onednn.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool onednn_is_tuned_for(const Convolution *geometry, bool bf16)
{
    return false;
}

void onednn_limit_to_avx2(void)
{
}

OneDnnConvolution *onednn_create(const Convolution *geometry, bool bf16)
{
    abort();
}

void onednn_free(OneDnnConvolution *convolution)
{
    abort();
}

size_t onednn_packed_size(const OneDnnConvolution *convolution)
{
    abort();
}

size_t onednn_scratch_size(const OneDnnConvolution *convolution)
{
    abort();
}

void onednn_pack(const OneDnnConvolution *convolution, const float *weights, float *packed)
{
    abort();
}

void onednn_convolve(const OneDnnConvolution *convolution, const void *input, const float *packed,
                     float *output, float *scratch)
{
    abort();
}
