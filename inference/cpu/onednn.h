/* All that polypd knows of oneDNN, 2.6 or 3.x: an unpadded convolution of one NHWC frame.
 *
 * It always runs on the calling thread. oneDNN's own threading picks other blockings, and so other
 * roundings, for other numbers of cores; callers share out pieces of a fixed size instead. */
#pragma once

#include "inference/ops/ops.h"

typedef struct OneDnnConvolution OneDnnConvolution;

/* Whether oneDNN has a tuned kernel for it on this processor. */
bool onednn_is_tuned_for(const Convolution *geometry, bool bf16);

OneDnnConvolution *onednn_create(const Convolution *geometry, bool bf16);
void onednn_free(OneDnnConvolution *convolution);

/* In floats, and whole cache lines. */
size_t onednn_packed_size(const OneDnnConvolution *convolution);
size_t onednn_scratch_size(const OneDnnConvolution *convolution);

void onednn_pack(const OneDnnConvolution *convolution, const float *weights, float *packed);

/* The input holds bf16 or floats, as was asked for. Any number of threads may call this at once. */
void onednn_convolve(const OneDnnConvolution *convolution, const void *input, const float *packed,
                     float *output, float *scratch);

/* Keeps oneDNN to AVX2. Has no effect once it has made a kernel. */
void onednn_limit_to_avx2(void);
