#include "datasets/sample.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "datasets/files.h"
#include "imaging/map_file.h"

static Mask copy_drawn(const Mask *drawn, Size frame, Buffer *source)
{
    Mask mask = drawn->size.width ? mask_copy(drawn) : (Mask){frame};
    buffer_append(source, &mask.size, sizeof mask.size);
    if (mask.count > 0)
        buffer_append(source, mask.runs, mask.count * sizeof *mask.runs);
    return mask;
}

bool sample_read_mask(const Sample *sample, TruthOptions options, Buffer *source, Mask *mask,
                      MaskNotes *notes, Error *error)
{
    source->size = 0;
    if (sample->drawn) {
        *mask = copy_drawn(sample->drawn, options.frame, source);
        *notes = (MaskNotes){"as drawn"};
        return true;
    }
    if (options.foreground.kind == FOREGROUND_AUTO)
        options.foreground = sample->foreground;
    return file_read(sample->mask, MAX_PICTURE_BYTES, source, error) &&
           (mask_read(buffer_bytes(source), options.max_pixels, options.foreground, mask, notes,
                      error) ||
            failure_within(error, "%s", sample->mask));
}

bool sample_read_depth(const Sample *sample, TruthOptions options, Buffer *source, Map *depth,
                       Error *error)
{
    source->size = 0;
    if (!file_read(sample->depth, MAX_PICTURE_BYTES, source, error))
        return false;
    if (!depth_read(buffer_bytes(source), options.max_pixels, depth, error))
        return failure_within(error, "%s", sample->depth);
    Size size = depth->size, frame = options.frame;
    if (!frame.width || size_equal(size, frame))
        return true;
    map_free(depth);
    return failure(error, ERROR_INVALID, "%s: the depth map is %dx%d, but the image is %dx%d",
                   sample->depth, size.width, size.height, frame.width, frame.height);
}

static int compare_samples(const void *left, const void *right)
{
    const Sample *a = left, *b = right;
    int order = strverscmp(a->name, b->name);
    return order ? order : strcmp(a->image, b->image);
}

void samples_sort(Sample *samples, size_t count)
{
    if (count > 1)
        qsort(samples, count, sizeof *samples, compare_samples);
}
