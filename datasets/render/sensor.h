/* From light to a picture, as an endoscope's processor would: blur, automatic exposure, colour
 * balance, a tone curve, sharpening and noise. */
#pragma once

#include "base/arena.h"
#include "datasets/render/vector.h"

/* Fills `rgb` with three bytes a pixel. Spoils `light`. */
void sensor_develop(Vector *light, int size, uint8_t *rgb, Random *random, Arena *arena);
