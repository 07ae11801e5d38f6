#include "inference/cuda/libraries/libraries.h"

#include <string.h>

bool cublas_note(Card *card, cublasStatus_t status, const char *call)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        card_fail(card, "%s, in %.*s", cublasLtGetStatusString(status), (int)strcspn(call, "("),
                  call);
    return status == CUBLAS_STATUS_SUCCESS;
}

void libraries_open(Card *card)
{
    CUBLAS(card, cublasLtCreate(&card->cublas));
}
