#include "imaging/filter.h"

#include <math.h>

#include "base/memory.h"
#include "base/numbers.h"

Filter filter_create(int source_count, double offset, double length, int count)
{
    double step = length / count;
    double width = fmax(step, 1);
    Filter filter = {.count = count, .taps = min_int((int)ceil(width) + 1, source_count)};
    filter.first = xcalloc(count, sizeof *filter.first);
    filter.weights = xcalloc((size_t)count * filter.taps, sizeof *filter.weights);

    for (int i = 0; i < count; i++) {
        double low = offset + (i + 0.5) * step - width / 2, high = low + width;
        int first = clamp_int((int)low, 0, source_count - filter.taps);
        filter.first[i] = first;
        double covered = low;
        for (int tap = 0; tap < filter.taps; tap++) {
            double pixel_end = tap == filter.taps - 1 ? high : first + tap + 1;
            double reach = pixel_end < covered ? covered : pixel_end > high ? high : pixel_end;
            filter.weights[(size_t)i * filter.taps + tap] = (float)((reach - covered) / width);
            covered = reach;
        }
    }
    filter.start = filter.first[0];
    filter.end = filter.first[count - 1] + filter.taps;
    return filter;
}

void filter_free(Filter *filter)
{
    free(filter->first);
    free(filter->weights);
}
