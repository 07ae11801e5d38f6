/* The cards of the stand-in build. `make test` points POLYPD_CUDA_LIBRARY at that, where there is a
 * toolkit to make one. */
#pragma once

#include "tests/unit/op_checks.h"

typedef enum {
    WITH_BF16,
    WITH_FP16,
} StandInCard;

/* Call it first. If there is no stand-in, it says that these tests are skipped. */
bool stand_in_prepare(const char *tests);

/* The first replays a recording, and the second launches each kernel. */
Twins stand_in_twins(StandInCard card, Precision precision);
