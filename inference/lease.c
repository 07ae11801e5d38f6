#include "inference/lease.h"

#include <stdlib.h>

#include "inference/cuda/loader.h"

bool lease_begin(Device *card, Error *error)
{
    const CudaPlugin *cuda = cuda_load(error);
    card->kernels = cuda ? cuda->lease_card(card->kernels) : NULL;
    return card->kernels != NULL;
}

void lease_end(Device *lease)
{
    free((KernelSet *)lease->kernels);
    lease->kernels = NULL;
}
