/* Descriptors, and the engines on offer. Each of the first few has a flaw that the real library's
 * can have, and running one ends the process. */
#include "tests/cuda/cudnn.h"

#include <stdio.h>

#include "base/memory.h"
#include "inference/cuda/libraries/libraries.h"
#include "tests/cuda/runtime.h"
#include "tests/cuda/shim.h"

struct cudnnContext {
    int card;
    cudaStream_t stream;
};

typedef enum {
    NONDETERMINISTIC,
    DOWN_CONVERTING,
    BY_FOURIER_TRANSFORM,
    COMPILED_AT_RUN_TIME, /* no flaw for attention, which has no other sound kind */
    GREEDY,
    FAILS_TO_FINALIZE,
    FAILS_TO_LAUNCH,
    ON_TENSOR_CORES, /* a flaw only in fp32 */
    SOUND,
    ENGINES,
} EngineKind;

enum {
    WORKSPACE = 131
};

/* This cuDNN has no parts. */
bool cudnn_load_parts(Error *error)
{
    (void)error;
    return true;
}

size_t cudnnGetVersion(void)
{
    return CUDNN_VERSION;
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    return status == CUDNN_STATUS_BAD_PARAM ? "CUDNN_STATUS_BAD_PARAM" : "another error";
}

void cudnnGetLastErrorString(char *message, size_t max_size)
{
    memset(message, 0, max_size);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    forbid_while_capturing("cudnnCreate");
    *handle = xcalloc(1, sizeof **handle);
    cudaGetDevice(&(*handle)->card);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId)
{
    handle->stream = streamId;
    return CUDNN_STATUS_SUCCESS;
}

/* Descriptors. */

const Attribute *record_find(const Record *record, cudnnBackendAttributeName_t name)
{
    for (size_t i = 0; i < record->count; i++) {
        if (record->attributes[i].name == name)
            return &record->attributes[i];
    }
    return NULL;
}

const void *record_values(const Record *record, cudnnBackendAttributeName_t name)
{
    const Attribute *attribute = record_find(record, name);
    if (!attribute)
        shim_abort("a descriptor of kind %d lacks attribute %d", record->kind, name);
    return attribute->values;
}

static size_t size_of_type(cudnnBackendAttributeType_t type)
{
    switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR:
        return 1;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
        return 8;
    default:
        return 4;
    }
}

static void record_add(Record *record, cudnnBackendAttributeName_t name, int64_t count,
                       const void *values, size_t size)
{
    APPEND(record->attributes, record->count) =
        (Attribute){name, count, memcpy(xmalloc(count * size), values, count * size)};
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor)
{
    Record *record = *descriptor = xmalloc(sizeof *record);
    *record = (Record){descriptorType};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    Record *record = descriptor;
    for (size_t i = 0; i < record->count; i++)
        free(record->attributes[i].values);
    free(record->attributes);
    free(record);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void *arrayOfElements)
{
    Record *record = descriptor;
    if (record->finalized || record_find(record, attributeName))
        shim_abort("attribute %d is set too late, or twice", attributeName);
    for (int i = 0; attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < elementCount; i++) {
        if (!((const Record *const *)arrayOfElements)[i]->finalized)
            shim_abort("attribute %d names a descriptor that is not finalized", attributeName);
    }
    record_add(record, attributeName, elementCount, arrayOfElements, size_of_type(attributeType));
    return CUDNN_STATUS_SUCCESS;
}

/* Engines. A configuration and its engine both hold the graph and the engine's kind. */

static void become_engine(Record *record, const Record *graph, int64_t kind)
{
    record_add(record, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, 1, &graph, sizeof graph);
    record_add(record, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 1, &kind, sizeof kind);
    record->finalized = true;
}

static EngineKind kind_of(const Record *record)
{
    bool is_plan = record->kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    const Record *engine = is_plan ? LINKED(record, EXECUTION_PLAN_ENGINE_CONFIG) : record;
    return VALUE(int64_t, engine, ENGINE_GLOBAL_INDEX);
}

static int count_engines(const Record *graph, bool fallback)
{
    if (graph_is_attention(graph)) {
        bool forward = record_find(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS)->count == 1;
        bool refused = told_to_refuse(forward ? "attention" : "backward");
        return fallback || refused || current_capability() < 80 ? 0 : COMPILED_AT_RUN_TIME + 1;
    }
    Verdict verdict = graph_judge(graph);
    if (verdict == GRAPH_UNSUPPORTED || told_to_refuse("convolutions") ||
        (verdict == GRAPH_FUSED && told_to_refuse("fusions")))
        return 0;
    return fallback ? 1 : told_to_refuse("first-choices") ? ON_TENSOR_CORES : ENGINES;
}

static int64_t list_engines(const Record *heuristics, int64_t room, Record *const configurations[])
{
    const Record *graph = LINKED(heuristics, ENGINEHEUR_OPERATION_GRAPH);
    bool fallback =
        VALUE(cudnnBackendHeurMode_t, heuristics, ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
    int first = fallback ? SOUND : 0, count = count_engines(graph, fallback);
    for (int i = 0; i < count && i < room; i++)
        become_engine(configurations[i], graph, first + i);
    return count;
}

static int64_t list_numerical_notes(EngineKind kind, cudnnBackendNumericalNote_t notes[])
{
    int64_t count = 0;
    notes[count++] = CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
    if (kind == NONDETERMINISTIC)
        notes[count++] = CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    else if (kind == DOWN_CONVERTING)
        notes[count++] = CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS;
    else if (kind == BY_FOURIER_TRANSFORM)
        notes[count++] = CUDNN_NUMERICAL_NOTE_FFT;
    else if (kind == ON_TENSOR_CORES)
        notes[count++] = CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    return count;
}

static int64_t describe_device(int64_t room, char *json)
{
    char text[64];
    int length = snprintf(text, sizeof text, "{\"deviceVer\":%d,\"deviceName\":\"stand-in\"}",
                          10 * current_capability());
    if (room >= length)
        memcpy(json, text, length);
    return length;
}

static int64_t get(const Record *record, cudnnBackendAttributeName_t name, int64_t room,
                   void *values)
{
    switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS:
        return list_engines(record, room, values);
    case CUDNN_ATTR_ENGINECFG_ENGINE:
        become_engine(*(Record **)values, LINKED(record, ENGINE_OPERATION_GRAPH), kind_of(record));
        return 1;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
        return list_numerical_notes(kind_of(record), values);
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
        *(cudnnBackendBehaviorNote_t *)values = CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
        return kind_of(record) == COMPILED_AT_RUN_TIME;
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
        *(int64_t *)values = kind_of(record) == GREEDY ? 1 << 30 : WORKSPACE;
        return 1;
    case CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION:
        return describe_device(room, values);
    default:
        shim_abort("reading attribute %d is not modelled", name);
    }
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements)
{
    (void)attributeType; /* the real library checks these, in plan_engines */
    if (!((Record *)descriptor)->finalized)
        shim_abort("attribute %d is read from a descriptor that is not finalized", attributeName);
    *elementCount = get(descriptor, attributeName, requestedElementCount, arrayOfElements);
    return CUDNN_STATUS_SUCCESS;
}

static void check_handle(cudnnHandle_t handle)
{
    int card;
    cudaGetDevice(&card);
    if (handle->card != card)
        shim_abort("cuDNN's handle of card %d was used on card %d", handle->card, card);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    Record *record = descriptor;
    if (record->kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
        check_handle(VALUE(cudnnHandle_t, record, OPERATIONGRAPH_HANDLE));
        if (!graph_is_attention(record) && graph_judge(record) == GRAPH_MALFORMED)
            shim_abort("the tensors of a cuDNN graph do not fit together");
    } else if (record->kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
        forbid_while_capturing("finalizing a plan");
        check_handle(VALUE(cudnnHandle_t, record, EXECUTION_PLAN_HANDLE));
        if (kind_of(record) == FAILS_TO_FINALIZE)
            return CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
    }
    record->finalized = true;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack)
{
    const Record *plan = executionPlan, *pack = variantPack;
    check_handle(handle);
    if (!plan->finalized || !pack->finalized)
        shim_abort("a plan or its variant pack is not finalized");
    const Record *graph =
        LINKED(LINKED(plan, EXECUTION_PLAN_ENGINE_CONFIG), ENGINE_OPERATION_GRAPH);
    EngineKind kind = kind_of(plan);
    if (kind == COMPILED_AT_RUN_TIME && graph_is_attention(graph)) {
        attention_enqueue(graph, pack, WORKSPACE, handle->stream);
        return CUDNN_STATUS_SUCCESS;
    }
    if (kind == FAILS_TO_LAUNCH)
        return CUDNN_STATUS_EXECUTION_FAILED_CUDART;
    if (kind < ON_TENSOR_CORES || (kind == ON_TENSOR_CORES && graph_is_fp32(graph)))
        shim_abort("an engine with flaw %d was chosen", kind);
    graph_enqueue(graph, pack, WORKSPACE, handle->stream);
    return CUDNN_STATUS_SUCCESS;
}
