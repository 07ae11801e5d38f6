#include "tests/unit/stand_in.h"

#include "inference/cuda/loader.h"

bool stand_in_prepare(const char *tests)
{
    const char *library = getenv("POLYPD_CUDA_LIBRARY");
    if (!library || !*library) {
        printf("%s: skipped, since there is no CUDA toolkit\n", tests);
        return false;
    }
    setenv("STAND_IN_CARDS", "90,75", true);
    return true;
}

Twins stand_in_twins(StandInCard card, Precision precision)
{
    Error error;
    const CudaPlugin *cuda = cuda_load(&error);
    const KernelSet *kernels = cuda ? cuda->open_card(card, &error) : NULL;
    if (!kernels) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    return (Twins){{kernels, precision, 1}, {kernels, precision, 1, .unrecorded = true}};
}
