/* The light that reaches the lens. It comes from lamps beside the lens, so brightness falls with
 * distance and there are hardly any shadows. Light that has bounced about the tube fills in the
 * rest, and is redder for each bounce. */
#pragma once

#include "datasets/render/scene.h"

/* Linear RGB for each pixel, on no particular scale. */
Vector *lighting_shade(const Scene *scene, Random *random, Arena *arena);
