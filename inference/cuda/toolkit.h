/* What the back end needs of a toolkit. cuda.mk builds it only where this file compiles. */
#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#if CUDART_VERSION < 12000
#error "the CUDA back end needs CUDA 12 or later"
#endif

#define OLDEST_CUDNN 91501 /* before it, attention's gradient can fault in a replay */

#if CUDNN_VERSION < OLDEST_CUDNN
#error "the CUDA back end needs cuDNN 9.15.1 or later"
#endif
