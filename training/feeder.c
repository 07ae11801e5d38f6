#include "training/feeder.h"

#include <assert.h>

#include "base/numbers.h"
#include "base/threads.h"
#include "training/patch.h"
#include "training/permutation.h"
#include "training/prompting.h"

/* Independent random streams, under the run's seed. */
enum {
    STREAM_MAIN_ORDER = 1,
    STREAM_DEPTH_ORDER,
    STREAM_AUGMENTATION,
};

/* And under each place's. */
enum {
    STREAM_PATCHES = 1,
    STREAM_PROMPTS,
};

/* Frames that are dealt out in one shuffled pass after another, to some places of every batch. */
typedef struct {
    const Example **examples;
    size_t count;
    int places;
    uint64_t seed;

    size_t *order; /* of the pass below, once there has been one */
    size_t pass;
} Deck;

struct Feeder {
    Examples examples;
    const Recipe *recipe;
    uint64_t seed;
    Deck main, depth;
    Donors donors;
    int threads;
    Pixel **scratch; /* for each thread */

    /* The batch that is being filled. */
    int step;
    const Batch *batch;
    const Example **dealt;
};

static void deck_deal(Deck *deck, int step, const Example **dealt)
{
    for (int place = 0; place < deck->places; place++) {
        size_t turn = (size_t)(step - 1) * deck->places + place, pass = turn / deck->count;
        if (!deck->order || pass != deck->pass) {
            deck->order = xreallocarray(deck->order, deck->count, sizeof *deck->order);
            deck->pass = pass;
            random_permutation(&(Random){random_derive(deck->seed, pass)}, deck->order,
                               deck->count);
        }
        dealt[place] = deck->examples[deck->order[turn % deck->count]];
    }
}

/* And gives them. A patch would falsify exact depth, and one without a mask might hide a polyp. */
static bool takes_patches(const Example *example)
{
    return example->has_mask && !has_own_depth(example);
}

Feeder *feeder_create(const Example *examples, const bool *held_out, size_t count,
                      const Recipe *recipe, uint64_t seed, int threads)
{
    Feeder *feeder = xmalloc(sizeof *feeder);
    *feeder = (Feeder){
        .examples = {examples, count},
        .recipe = recipe,
        .seed = random_derive(seed, STREAM_AUGMENTATION),
        .main.seed = random_derive(seed, STREAM_MAIN_ORDER),
        .depth.seed = random_derive(seed, STREAM_DEPTH_ORDER),
        .threads = threads,
        .scratch = xcalloc(threads, sizeof(Pixel *)),
        .dealt = xcalloc(recipe->batch, sizeof(Example *)),
    };
    for (int i = 0; i < threads; i++)
        feeder->scratch[i] = augment_scratch(recipe->input_size);

    bool two_decks = false;
    for (size_t i = 0; i < count; i++)
        two_decks |= recipe->depth_places > 0 && !held_out[i] && !has_own_depth(&examples[i]);
    for (size_t i = 0; i < count; i++) {
        Deck *deck = two_decks && has_own_depth(&examples[i]) ? &feeder->depth : &feeder->main;
        if (!held_out[i])
            APPEND(deck->examples, deck->count) = &examples[i];
        if (!held_out[i] && takes_patches(&examples[i]))
            APPEND(feeder->donors.indices, feeder->donors.count) = (int)i;
    }
    assert(feeder->main.count > 0);
    feeder->depth.places = feeder->depth.count > 0 ? recipe->depth_places : 0;
    feeder->main.places = recipe->batch - feeder->depth.places;
    return feeder;
}

void feeder_free(Feeder *feeder)
{
    if (!feeder)
        return;
    for (int i = 0; i < feeder->threads; i++)
        free(feeder->scratch[i]);
    free(feeder->scratch);
    free(feeder->main.examples);
    free(feeder->main.order);
    free(feeder->depth.examples);
    free(feeder->depth.order);
    free(feeder->donors.indices);
    free(feeder->dealt);
    free(feeder);
}

int feeder_steps_per_epoch(const Feeder *feeder)
{
    return (int)divide_up(feeder->main.count, feeder->main.places);
}

static void fill_place(void *context, size_t place, int thread)
{
    const Feeder *feeder = context;
    uint64_t seed = random_derive(random_derive(feeder->seed, feeder->step), place);
    Random random = {seed};
    const Example *donor = feeder->main.examples[random_below(&random, (int)feeder->main.count)];
    const Example *example = feeder->dealt[place];
    const Batch *batch = feeder->batch;
    Draw draw = augment_draw(&feeder->recipe->augmentation, feeder->examples,
                             (int)(example - feeder->examples.items), &donor->palette, random,
                             batch->image_size);
    if (takes_patches(example))
        patches_draw(&draw, &feeder->recipe->augmentation, feeder->examples, feeder->donors,
                     (Random){random_derive(seed, STREAM_PATCHES)}, batch->image_size);
    if (batch->prompts)
        prompting_simulate(&draw, feeder->examples, (Random){random_derive(seed, STREAM_PROMPTS)},
                           batch, (int)place);
    batch->has_mask[place] = example->has_mask;
    if (batch->draws)
        batch->draws[place] = draw;
    else
        augment_apply(&draw, feeder->examples, batch, (int)place, feeder->scratch[thread]);
}

void feeder_fill(Feeder *feeder, int step, const Batch *batch)
{
    assert(batch->count == feeder->recipe->batch);
    assert(batch->image_size == feeder->recipe->input_size);
    feeder->step = step;
    feeder->batch = batch;
    deck_deal(&feeder->main, step, feeder->dealt);
    deck_deal(&feeder->depth, step, feeder->dealt + feeder->main.places);
    /* Draws alone are too little work to wake threads for. */
    parallel_for(batch->draws && !batch->prompts ? 1 : feeder->threads, batch->count, fill_place,
                 feeder);
}
