#include "pipeline/answer.h"

#include <string.h>

void answer_ask(Workspace *workspace, int place, const Image *frame)
{
    size_t bytes = size_pixels(frame->size) * RGB;
    memcpy((uint8_t *)workspace_input(workspace, "image") + place * bytes, frame->pixels, bytes);
}

static Map output_at(const Plan *plan, const Workspace *workspace, const char *name, int place)
{
    Shape shape = plan_shape(plan, name);
    Map map = {{shape.w, shape.h}};
    if (shape.w > 0)
        map.values = (float *)workspace_output(workspace, name) + place * size_pixels(map.size);
    return map;
}

Answer answer_at(const Plan *plan, const Workspace *workspace, int place)
{
    return (Answer){output_at(plan, workspace, "logits", place),
                    output_at(plan, workspace, "depth", place)};
}

static Map copy_map(Map map)
{
    if (!map.values)
        return map;
    Map copy = map_create(map.size);
    memcpy(copy.values, map.values, size_pixels(map.size) * sizeof *map.values);
    return copy;
}

Answer answer_copy(Answer answer)
{
    return (Answer){copy_map(answer.logits), copy_map(answer.depth)};
}

void answer_free(Answer *copy)
{
    map_free(&copy->logits);
    map_free(&copy->depth);
}
