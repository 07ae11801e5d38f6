#include "pipeline/answer.h"

#include <string.h>

void answer_ask(Workspace *workspace, int place, const Image *frame, Map prior)
{
    size_t bytes = size_pixels(frame->size) * RGB;
    memcpy((uint8_t *)workspace_input(workspace, "image") + place * bytes, frame->pixels, bytes);
    if (prior.values)
        memcpy((uint8_t *)workspace_input(workspace, "prior") + place * map_bytes(&prior),
               prior.values, map_bytes(&prior));
}

static Map output_at(const Plan *plan, const Workspace *workspace, const char *name, int place)
{
    Shape shape = plan_shape(plan, name);
    Map map = {{shape.w * shape.c, shape.h}};
    if (shape.w > 0)
        map.values = (float *)workspace_output(workspace, name) + place * size_pixels(map.size);
    return map;
}

Answer answer_at(const Plan *plan, const Workspace *workspace, int place)
{
    Answer answer = {output_at(plan, workspace, "logits", place),
                     output_at(plan, workspace, "depth", place)};
    for (int i = 0; i < SKIPS; i++)
        answer.skips[i] = output_at(plan, workspace, skip_names[i], place);
    return answer;
}

Answer answer_copy(Answer answer)
{
    Answer copy = {map_copy(&answer.logits), map_copy(&answer.depth)};
    for (int i = 0; i < SKIPS; i++)
        copy.skips[i] = map_copy(&answer.skips[i]);
    return copy;
}

void answer_free(Answer *copy)
{
    map_free(&copy->logits);
    map_free(&copy->depth);
    for (int i = 0; i < SKIPS; i++)
        map_free(&copy->skips[i]);
}

size_t answer_bytes(const Answer *answer)
{
    size_t bytes = map_bytes(&answer->logits) + map_bytes(&answer->depth);
    for (int i = 0; i < SKIPS; i++)
        bytes += map_bytes(&answer->skips[i]);
    return bytes;
}

void question_settle(Question *question, Answer answer)
{
    if (!question->wants_depth)
        answer.depth = (Map){0};
    if (!question->wants_skips)
        memset(answer.skips, 0, sizeof answer.skips);
    question->answer = answer_copy(answer);
}
