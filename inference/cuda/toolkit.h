/* What the back end needs of a toolkit. cuda.mk builds it only where this file compiles. */
#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#if CUDART_VERSION < 12000
#error "the CUDA back end needs CUDA 12 or later"
#endif

#if CUDNN_VERSION < 91200
#error "the CUDA back end needs cuDNN 9.12 or later"
#endif
