/* JSON has no NaN or infinity, and Jansson refuses them. */
#pragma once

#include <jansson.h>
#include <math.h>

static inline json_t *json_real_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}
