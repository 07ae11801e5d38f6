/* COCO's run-length encoding, as pycocotools writes it. */
#pragma once

#include "base/error.h"
#include "imaging/mask.h"

/* The "counts" string, to be freed. It may hold backslashes. Its "size" is [height, width]. */
char *coco_rle_encode(const Mask *mask);

/* From that string, or from "counts" as an array. On failure there is nothing to free. */
bool coco_rle_decode(const char *text, Size size, Mask *mask, Error *error);
bool coco_counts_decode(const int64_t *counts, size_t count, Size size, Mask *mask, Error *error);
