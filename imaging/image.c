#include "imaging/image.h"

#include <string.h>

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

Map map_copy(const Map *map)
{
    if (!map->values)
        return (Map){0};
    return (Map){map->size, memcpy(xmalloc(map_bytes(map)), map->values, map_bytes(map))};
}

void map_free(Map *map)
{
    free(map->values);
    *map = (Map){0};
}
