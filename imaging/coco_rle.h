/* COCO's compressed run-length encoding, as pycocotools writes it. */
#pragma once

#include "imaging/mask.h"

/* The "counts" string, to be freed. It may hold backslashes. Its "size" is [height, width]. */
char *coco_rle_encode(const Mask *mask);
