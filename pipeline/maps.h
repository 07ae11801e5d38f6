/* The network's outputs as pictures of the whole frame, to be freed. Each source covers `view`, and
 * what lies outside that is 0. */
#pragma once

#include "imaging/enlargement.h"

uint8_t *probability_map(const Enlargement *logits, Size size, Rect view);

/* Sets some pixels to 0. The mask covers the view. */
void probability_map_clear(uint8_t *levels, Size size, Rect view, const Mask *cleared);

/* In proportion to the depths, with 65535 for the farthest and never less than 1. */
uint16_t *depth_map(const Map *depths, Size size, Rect view);
