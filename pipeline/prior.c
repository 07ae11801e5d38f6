#include "pipeline/prior.h"

#include "base/random.h"
#include "imaging/map_file.h"
#include "imaging/resize.h"

/* Frees the map. */
static Map shrink_for(const Model *model, Map map, Rect view)
{
    Map prior = map_create((Size){model_prior_size(model), model_prior_size(model)});
    depth_resize(&map, rect_window(view), &prior);
    map_free(&map);
    return prior;
}

bool prior_read(const Model *model, Bytes file, size_t max_pixels, const Frame *frame, Map *prior,
                Error *error)
{
    ImageInfo info;
    Map map;
    if (!image_probe(file, max_pixels, &info, error))
        return failure_within(error, "depth");
    if (!size_equal(info.size, frame->size))
        return failure(error, ERROR_INVALID, "the depth map is %dx%d, but the image is %dx%d",
                       info.size.width, info.size.height, frame->size.width, frame->size.height);
    if (!depth_read(file, max_pixels, &map, error))
        return failure_within(error, "depth");
    *prior = shrink_for(model, map, frame->field_of_view);
    return true;
}

Map prior_of_another_frame(const Model *model, const Image *input)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < size_pixels(input->size) * RGB; i++)
        sum += input->pixels[i];
    const Tensor *kept = model_other_depths(model);
    int chosen = random_below(&(Random){sum}, kept->shape.n);
    Map map = {{kept->shape.w, kept->shape.h},
               kept->values + shape_offset(kept->shape, chosen, 0, 0, 0)};
    return shrink_for(model, map_copy(&map), size_rect(map.size));
}
