/* The automatic validation split. A frame whose near copy is trained on says nothing about new
 * frames, so near copies stay on one side. */
#pragma once

#include "training/example.h"

/* Marks and counts the frames that a model can be scored on: those with masks. Frames with depth,
 * being rendered as a rule, are passed over if there are others. For a model `of_depth` alone, they
 * are those with depth. */
size_t split_find_eligible(const Example *examples, size_t count, bool of_depth, bool *eligible);

/* Marks about `share` of the eligible frames, or none if they are too few or all alike. The choice
 * follows from the data alone, so runs with different seeds are scored on the same frames. */
void split_choose(const Example *examples, size_t count, bool of_depth, double share,
                  bool *held_out);
