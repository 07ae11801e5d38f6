#include "training/prior.h"

#include "base/log.h"
#include "base/memory.h"
#include "imaging/resize.h"
#include "models/catalog.h"
#include "training/permutation.h"

#define DEFAULT_DEPTH_MODEL "polyp"

enum {
    STREAM_EXCHANGE = 1 << 20 /* beyond those of the feeder and of new weights */
};

bool prior_choose_source(const TrainingRequest *request, Model **depth_model, Error *error)
{
    size_t lacking = request->later_frames_without_depth;
    lacking += request->validation ? dataset_count_without_depth(request->validation) : 0;
    for (size_t i = 0; i < request->data_count; i++)
        lacking += dataset_count_without_depth(&request->data[i]);

    Model *of_start = request->start ? request->start->depth_model : NULL;
    *depth_model = model_share(request->depth_teacher ? request->depth_teacher : of_start);
    if (!*depth_model && lacking == 0) {
        log_info("the prior comes from the data's depth maps");
        return true;
    }
    if (!*depth_model && !(*depth_model = catalog_open(DEFAULT_DEPTH_MODEL, NULL, error)))
        return failure_within(error, "%zu frames have no depth map, and no --depth-model is named",
                              lacking);
    if (!model_check_as_depth_model(*depth_model, error))
        return false;
    log_info("the prior comes from %s, version %s", (*depth_model)->architecture->name,
             (*depth_model)->version);
    return true;
}

void prior_drop_maps(Corpus *corpus)
{
    for (size_t i = 0; i < corpus->count; i++) {
        free(corpus->examples[i].depth);
        corpus->examples[i].depth = NULL;
    }
}

static void keep_maps(const Tensor *kept, Example *const examples[], size_t count)
{
    for (int i = 0; i < kept->shape.n; i++) {
        const Example *example = examples[i % count];
        Map map = map_copy(&(Map){{example->depth_size, example->depth_size}, example->depth});
        Map target = {{kept->shape.w, kept->shape.h},
                      kept->values + shape_offset(kept->shape, i, 0, 0, 0)};
        depth_resize(&map, rect_window(size_rect(map.size)), &target);
        map_free(&map);
    }
}

/* The maps, which are all of one size, move one place round a shuffled ring. So none stays, and a
 * frame's neighbour in a video is no likelier to get it than any other. */
bool prior_exchange_maps(Corpus *corpus, const bool *held_out, uint64_t seed, const Model *model,
                         Error *error)
{
    size_t *order = xcalloc(corpus->count, sizeof *order), count = 0;
    random_permutation(&(Random){random_derive(seed, STREAM_EXCHANGE)}, order, corpus->count);
    Example **ring = xcalloc(corpus->count, sizeof(Example *));
    for (size_t i = 0; i < corpus->count; i++) {
        if (!held_out[order[i]])
            ring[count++] = &corpus->examples[order[i]];
    }
    for (size_t i = 1; i < count; i++) {
        float *map = ring[i]->depth;
        ring[i]->depth = ring[i - 1]->depth;
        ring[i - 1]->depth = map;
    }
    if (count > 1)
        keep_maps(model_other_depths(model), ring, count);
    free(ring);
    free(order);
    return count > 1 ||
           failure(error, ERROR_INVALID, "there is no other frame to take a prior from");
}
