#include "imaging/image.h"

#include "base/memory.h"

Image image_create(Size size)
{
    return (Image){size, xmalloc(size_pixels(size) * RGB)};
}

void image_free(Image *image)
{
    free(image->pixels);
    *image = (Image){0};
}

Map map_create(Size size)
{
    return (Map){size, xmalloc(size_pixels(size) * sizeof(float))};
}

void map_free(Map *map)
{
    free(map->values);
    *map = (Map){0};
}
