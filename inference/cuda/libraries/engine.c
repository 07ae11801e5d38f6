#include "inference/cuda/libraries/engine.h"

#include "base/memory.h"

enum {
    MAX_WORKSPACE = 256 << 20 /* bytes; in fp32, the first choices want a copy of both maps */
};

cudnnStatus_t engine_enqueue(const Engine *engine, const Card *card, cudaStream_t stream,
                             void *const addresses[SLOTS])
{
    int64_t ids[SLOTS], count = 0;
    const void *bound[SLOTS];
    for (Slot slot = SLOT_FIRST; slot < SLOTS; slot++) {
        const float *scalar = &engine->draft.scalars[slot];
        if (engine->draft.bytes[slot] > 0 || *scalar != 0) {
            ids[count] = slot;
            bound[count++] = *scalar != 0 ? scalar : addresses[slot];
        }
    }

    Pool pool = {.status = cudnnSetStream(card->cudnn, stream)};
    Descriptor pack = descriptor_create(&pool, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    descriptor_set(&pool, pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids);
    descriptor_set(&pool, pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count,
                   bound);
    descriptor_set(&pool, pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
                   &addresses[SLOT_WORKSPACE]);
    descriptor_finalize(&pool, pack);
    cudnnStatus_t status =
        pool_is_sound(&pool) ? cudnnBackendExecute(card->cudnn, engine->plan, pack) : pool.status;
    pool_free(&pool);

    /* The handle outlives the workspace's stream. */
    cudnnSetStream(card->cudnn, card->stream);
    return status;
}

static bool attempt_engine(const void *engine, Card *card, void *const addresses[SLOTS])
{
    return engine_enqueue(engine, card, card->stream, addresses) == CUDNN_STATUS_SUCCESS;
}

static bool launches(const Engine *engine, Card *card)
{
    size_t bytes[SLOTS] = {[SLOT_WORKSPACE] = engine->workspace};
    for (Slot slot = SLOT_FIRST; slot < SLOTS; slot++)
        bytes[slot] = engine->draft.bytes[slot];
    return trial_passes(card, attempt_engine, engine, bytes);
}

static bool spoils_results(cudnnBackendNumericalNote_t note, ElementType type)
{
    switch (note) {
    case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
    case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
    case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
    case CUDNN_NUMERICAL_NOTE_FFT: /* this and Winograd's larger tiles lose digits */
    case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13:
        return true;
    case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
        return type == TYPE_FLOAT; /* it would be rounded to TF32 */
    default:
        return false;
    }
}

static bool has_good_notes(Pool *pool, Descriptor configuration, ElementType type, bool may_compile)
{
    Descriptor engine = descriptor_create(pool, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    descriptor_get(pool, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                   1, &engine);

    cudnnBackendNumericalNote_t numerics[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = descriptor_get(pool, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                   CUDNN_TYPE_NUMERICAL_NOTE, COUNT_OF(numerics), numerics);
    for (int64_t i = 0; i < count; i++) {
        if (spoils_results(numerics[i], type))
            return false;
    }

    cudnnBackendBehaviorNote_t behaviours[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    count = descriptor_get(pool, engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                           COUNT_OF(behaviours), behaviours);
    for (int64_t i = 0; i < count; i++) {
        if (behaviours[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION && !may_compile)
            return false;
    }
    return pool_is_sound(pool);
}

/* A card that is only described has none. */
static void name_handle(const Card *card, Pool *pool, Descriptor descriptor,
                        cudnnBackendAttributeName_t attribute)
{
    if (card->cudnn)
        descriptor_set(pool, descriptor, attribute, CUDNN_TYPE_HANDLE, 1, &card->cudnn);
}

static bool try_configuration(Engine *engine, Card *card, Descriptor configuration)
{
    Pool *pool = &engine->draft.pool;
    pool->status = CUDNN_STATUS_SUCCESS; /* whatever became of the one before */
    if (!has_good_notes(pool, configuration, engine->type, engine->may_compile))
        return false;
    if (engine->may_compile && card->description) /* its plan would load the kernel onto a card */
        return true;

    Descriptor plan = descriptor_create(pool, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    name_handle(card, pool, plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
    descriptor_link(pool, plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    engine->plan = descriptor_finalize(pool, plan);
    int64_t workspace = 0;
    descriptor_get(pool, plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                   &workspace);
    engine->workspace = workspace;
    return pool_is_sound(pool) && workspace <= MAX_WORKSPACE && launches(engine, card);
}

static bool try_heuristics(Engine *engine, Card *card, Descriptor graph,
                           cudnnBackendHeurMode_t mode)
{
    Pool *pool = &engine->draft.pool;
    pool->status = CUDNN_STATUS_SUCCESS;
    Descriptor offer = descriptor_create(pool, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    descriptor_link(pool, offer, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    descriptor_set(pool, offer, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
    if (!card->cudnn)
        descriptor_link(pool, offer, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, card->description);
    descriptor_finalize(pool, offer);

    int64_t count = descriptor_get(pool, offer, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                   CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, NULL);
    if (count == 0)
        return false;
    Descriptor *configurations = xcalloc(count, sizeof *configurations);
    for (int64_t i = 0; i < count; i++)
        configurations[i] = descriptor_create(pool, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    count = descriptor_get(pool, offer, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                           CUDNN_TYPE_BACKEND_DESCRIPTOR, count, configurations);

    bool found = false;
    for (int64_t i = 0; i < count && !found && !card->failed; i++)
        found = try_configuration(engine, card, configurations[i]);
    free(configurations);
    return found;
}

bool engine_find(Engine *engine, Card *card)
{
    Pool *pool = &engine->draft.pool;
    Descriptor graph = descriptor_create(pool, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    descriptor_set(pool, graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                   engine->draft.count, engine->draft.operations);
    name_handle(card, pool, graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
    descriptor_finalize(pool, graph);
    bool found =
        pool_is_sound(pool) && (try_heuristics(engine, card, graph, CUDNN_HEUR_MODE_A) ||
                                try_heuristics(engine, card, graph, CUDNN_HEUR_MODE_FALLBACK));
    if (!found)
        engine_free(engine);
    return found;
}

void engine_free(Engine *engine)
{
    pool_free(&engine->draft.pool);
}
