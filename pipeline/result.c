#include "pipeline/result.h"

#include <stdlib.h>

const char *const stage_names[STAGE_COUNT] = {
    [STAGE_DECODE] = "decode", [STAGE_PREPARE] = "prepare", [STAGE_NETWORK] = "network",
    [STAGE_PROMPT] = "prompt", [STAGE_OUTLINE] = "outline", [STAGE_MAPS] = "maps",
};

void segmentation_free(Segmentation *result)
{
    mask_free(&result->mask);
    for (size_t i = 0; i < result->polyp_count; i++)
        mask_free(&result->polyps[i].mask);
    free(result->polyps);
    free(result->probability);
    free(result->depth);
    image_free(&result->overlay);
    *result = (Segmentation){0};
}
