/* The one file of this folder that is part of polypd itself. */
#pragma once

#include "inference/cuda/plugin.h"

/* Loads the back end from POLYPD_CUDA_LIBRARY, or else from beside the executable. NULL, and the
 * reason, if it cannot run here. It is never unloaded. */
const CudaPlugin *cuda_load(Error *error);

/* Another record of the back end, which is loaded: one that a folder above this one has put in it.
 */
const void *cuda_symbol(const char *name);
