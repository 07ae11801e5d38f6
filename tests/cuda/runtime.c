#include "tests/cuda/runtime.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "tests/cuda/shim.h"

enum {
    MAX_CARDS = 8,
    MAX_ARGUMENTS = 4096, /* bytes */
    ALIGNMENT = 256,
};

typedef struct {
    void (*run)(const void *arguments);
    void *arguments;
    size_t size;
} Work;

typedef struct {
    Work *items;
    size_t count;
    size_t bytes_sent;
} Queue;

struct CUstream_st {
    int card;
    Queue queue;
    bool capturing;
};

struct CUgraph_st {
    Queue queue;
};

struct CUgraphExec_st {
    int card;
    Queue queue;
};

/* A stretch of memory that the runtime knows of. */
typedef struct {
    const char *start;
    size_t size;
    int card; /* -1 for pinned memory on the host */
} Region;

static pthread_mutex_t regions_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t running_lock = PTHREAD_MUTEX_INITIALIZER;
static Region *regions;
static size_t region_count;

static _Thread_local int current_card;
static _Thread_local bool capturing;

void forbid_while_capturing(const char *call)
{
    if (capturing)
        shim_abort("%s while a stream is being captured", call);
}

static int list_cards(int capabilities[MAX_CARDS])
{
    char *cursor = getenv("STAND_IN_CARDS");
    if (!cursor)
        cursor = "90";
    int count = 0;
    for (; *cursor && count < MAX_CARDS; cursor += *cursor == ',')
        capabilities[count++] = (int)strtol(cursor, &cursor, 10);
    return count;
}

int current_capability(void)
{
    int capabilities[MAX_CARDS] = {0};
    list_cards(capabilities);
    return capabilities[current_card];
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = list_cards((int[MAX_CARDS]){0});
    return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

static size_t memory_of_a_card(void)
{
    const char *limit = getenv("STAND_IN_MEMORY");
    return limit ? strtoull(limit, NULL, 10) : (size_t)80 << 30;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    int capabilities[MAX_CARDS];
    if (device >= list_cards(capabilities))
        return cudaErrorInvalidDevice;
    *prop = (struct cudaDeviceProp){"stand-in", .major = capabilities[device] / 10,
                                    .minor = capabilities[device] % 10,
                                    .totalGlobalMem = memory_of_a_card()};
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    current_card = device;
    return cudaSuccess;
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    return flags & ~cudaDeviceMask ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    return cudaDriverGetVersion(runtimeVersion);
}

cudaError_t cudaGetDevice(int *device)
{
    *device = current_card;
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaErrorNoDevice:
        return "no CUDA-capable device is detected";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorIllegalAddress:
        return "an illegal memory access was encountered";
    default:
        return "another error";
    }
}

/* Memory. */

static void add_region(Region region)
{
    pthread_mutex_lock(&regions_lock);
    APPEND(regions, region_count) = region;
    pthread_mutex_unlock(&regions_lock);
}

static void remove_region(const void *start)
{
    pthread_mutex_lock(&regions_lock);
    size_t i = 0;
    while (i < region_count && regions[i].start != start)
        i++;
    if (i == region_count)
        shim_abort("%p was neither allocated nor pinned", start);
    regions[i] = regions[--region_count];
    pthread_mutex_unlock(&regions_lock);
}

static bool lies_in_region(const char *start, size_t size, int card)
{
    pthread_mutex_lock(&regions_lock);
    bool found = false;
    for (const Region *region = regions; region < regions + region_count; region++) {
        found |= region->card == card && start >= region->start &&
                 start + size <= region->start + region->size;
    }
    pthread_mutex_unlock(&regions_lock);
    return found;
}

bool lies_on_card(const void *start, size_t size)
{
    return lies_in_region(ON_CARD(start), size, current_card);
}

static size_t bytes_in_use(int card)
{
    pthread_mutex_lock(&regions_lock);
    size_t total = 0;
    for (size_t i = 0; i < region_count; i++)
        total += regions[i].card == card ? regions[i].size : 0;
    pthread_mutex_unlock(&regions_lock);
    return total;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    forbid_while_capturing("cudaMalloc");
    void *block;
    if (bytes_in_use(current_card) + size > memory_of_a_card() ||
        posix_memalign(&block, ALIGNMENT, size) != 0)
        return cudaErrorMemoryAllocation;
    add_region((Region){memset(block, 0xff, size), size, current_card});
    *devPtr = (void *)((uintptr_t)block | CARD_MARK); /* NOLINT(performance-no-int-to-ptr) */
    return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr)
{
    forbid_while_capturing("cudaFree");
    if (devPtr) {
        remove_region(ON_CARD(devPtr));
        free(ON_CARD(devPtr));
    }
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags)
{
    (void)flags;
    forbid_while_capturing("cudaHostAlloc");
    *pHost = memset(xmalloc_aligned(size), 0xff, size);
    add_region((Region){*pHost, size, -1});
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *ptr)
{
    forbid_while_capturing("cudaFreeHost");
    remove_region(ptr);
    free(ptr);
    return cudaSuccess;
}

/* Streams. */

static void queue_add(Queue *queue, Work work)
{
    work.arguments = memcpy(xmalloc(work.size), work.arguments, work.size);
    APPEND(queue->items, queue->count) = work;
}

static void queue_extend(Queue *queue, const Queue *more)
{
    for (size_t i = 0; i < more->count; i++)
        queue_add(queue, more->items[i]);
    queue->bytes_sent += more->bytes_sent;
}

static void queue_clear(Queue *queue)
{
    for (size_t i = 0; i < queue->count; i++)
        free(queue->items[i].arguments);
    free(queue->items);
    *queue = (Queue){0};
}

static void check_stream(cudaStream_t stream)
{
    if (!stream)
        shim_abort("the default stream was used");
    if (stream->card != current_card)
        shim_abort("a stream of card %d was used on card %d", stream->card, current_card);
}

void stream_enqueue(cudaStream_t stream, void run(const void *arguments), const void *arguments,
                    size_t size)
{
    check_stream(stream);
    queue_add(&stream->queue, (Work){run, (void *)arguments, size});
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    (void)flags;
    *pStream = xcalloc(1, sizeof **pStream);
    (*pStream)->card = current_card;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    queue_clear(&stream->queue);
    free(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    forbid_while_capturing("cudaStreamSynchronize");
    const char *fault = getenv("STAND_IN_FAULT");
    if (fault && access(fault, F_OK) == 0)
        return cudaErrorIllegalAddress;
    pthread_mutex_lock(&running_lock);
    for (size_t i = 0, count = getenv("STAND_IN_IDLE") ? 0 : stream->queue.count; i < count; i++)
        stream->queue.items[i].run(stream->queue.items[i].arguments);
    pthread_mutex_unlock(&running_lock);
    queue_clear(&stream->queue);
    return cudaSuccess;
}

typedef struct {
    void *to;
    const void *from;
    size_t size;
    bool corrupts;
} Copy;

static void run_copy(const void *arguments)
{
    const Copy *copy = arguments;
    memcpy(copy->to, copy->from, copy->size);
    if (copy->corrupts)
        ((float *)copy->to)[copy->size / sizeof(float) - 1] *= -1;
}

static bool corrupts_results(cudaStream_t stream)
{
    const char *least = getenv("STAND_IN_CORRUPT");
    return least && stream->queue.bytes_sent >= strtoull(least, NULL, 10) &&
           current_card == list_cards((int[MAX_CARDS]){0}) - 1;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    bool sends = kind == cudaMemcpyHostToDevice;
    Copy copy = {sends ? ON_CARD(dst) : dst, sends ? src : ON_CARD(src), count,
                 .corrupts = !sends && corrupts_results(stream)};
    if (!lies_in_region(sends ? copy.to : copy.from, count, current_card))
        shim_abort("a copy reaches outside this card's allocation");
    if (capturing && !lies_in_region(sends ? copy.from : copy.to, count, -1))
        shim_abort("a recorded copy uses memory that is not pinned");
    stream_enqueue(stream, run_copy, &copy, sizeof copy);
    stream->queue.bytes_sent += sends ? count : 0;
    return cudaSuccess;
}

typedef struct {
    const HostKernel *kernel;
    unsigned blocks, threads;
    _Alignas(16) char arguments[MAX_ARGUMENTS];
} Launch;

static void run_launch(const void *arguments)
{
    const Launch *launch = arguments;
    shim_launch(launch->kernel, launch->blocks, launch->threads, launch->arguments);
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    Launch launch = {func, gridDim.x, blockDim.x};
    size_t size = launch.kernel->arguments_size;
    if (size > MAX_ARGUMENTS || sharedMem || gridDim.y * gridDim.z * blockDim.y * blockDim.z != 1)
        shim_abort("%s is launched in a way that the shim does not model", launch.kernel->name);
    memcpy(launch.arguments, args[0], size);
    stream_enqueue(stream, run_launch, &launch, offsetof(Launch, arguments) + size);
    return cudaSuccess;
}

/* Graphs. */

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    check_stream(stream);
    if (mode != cudaStreamCaptureModeThreadLocal || stream->queue.count > 0)
        shim_abort("a capture must be local to its thread, and start on an idle stream");
    capturing = stream->capturing = true;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    if (!capturing || !stream->capturing)
        shim_abort("a capture must end on the thread and stream that began it");
    capturing = stream->capturing = false;
    *pGraph = xmalloc(sizeof **pGraph);
    (*pGraph)->queue = stream->queue;
    stream->queue = (Queue){0};
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags)
{
    (void)flags;
    *pGraphExec = xcalloc(1, sizeof **pGraphExec);
    (*pGraphExec)->card = current_card;
    queue_extend(&(*pGraphExec)->queue, &graph->queue);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    check_stream(stream);
    if (graphExec->card != current_card)
        shim_abort("a graph of card %d was launched on card %d", graphExec->card, current_card);
    queue_extend(&stream->queue, &graphExec->queue);

    FILE *trace = getenv("STAND_IN_TRACE") ? fopen(getenv("STAND_IN_TRACE"), "ae") : NULL;
    if (trace) {
        fprintf(trace, "%d %zu %zu\n", current_card, graphExec->queue.count,
                graphExec->queue.bytes_sent);
        fclose(trace);
    }
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    queue_clear(&graph->queue);
    free(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    queue_clear(&graphExec->queue);
    free(graphExec);
    return cudaSuccess;
}
