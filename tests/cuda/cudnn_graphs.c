/* What cuDNN's graphs of a convolution mean: one of three directions, then pointwise operations. */
#include "base/memory.h"
#include "tests/cuda/cudnn.h"
#include "tests/cuda/runtime.h"
#include "tests/cuda/shim.h"

enum {
    X,
    W,
    Y,
    ROLES
};

enum {
    MAX_STEPS = 3
};

typedef struct {
    cudnnPointwiseMode_t mode;
    Operand operand;
} Step;

typedef struct {
    Operand tensors[ROLES];
    int open; /* the one that the convolution computes */
    int64_t padding[2], post_padding[2], stride[2], dilation[2];
    float alpha, beta;
    Step steps[MAX_STEPS];
    int step_count;
    Operand result;
    Strided workspace;
    bool malformed, unsupported;
} Work;

#define NAMES(DIRECTION, x, w, y)                                 \
    {CUDNN_ATTR_OPERATION_CONVOLUTION_##DIRECTION##_##x,          \
     CUDNN_ATTR_OPERATION_CONVOLUTION_##DIRECTION##_##w,          \
     CUDNN_ATTR_OPERATION_CONVOLUTION_##DIRECTION##_##y},         \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##DIRECTION##_CONV_DESC, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##DIRECTION##_ALPHA,     \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##DIRECTION##_BETA

/* By the tensor that is computed. */
static const struct {
    cudnnBackendDescriptorType_t kind;
    cudnnBackendAttributeName_t tensors[ROLES], geometry, alpha, beta;
} directions[ROLES] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, NAMES(BWD_DATA, DX, W, DY)},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, NAMES(BWD_FILTER, X, DW, DY)},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, NAMES(FORWARD, X, W, Y)},
};

/* With its axes as N, H, W, C. */
static Operand read_tensor(const Record *operation, cudnnBackendAttributeName_t name)
{
    static const int listed_at[AXES] = {0, 2, 3, 1};
    Operand listed = operand_read(operation, name), operand = listed;
    for (int axis = 0; axis < AXES; axis++) {
        operand.view.sizes[axis] = listed.view.sizes[listed_at[axis]];
        operand.view.strides[axis] = listed.view.strides[listed_at[axis]];
    }
    return operand;
}

static void read_geometry(Work *work, const Record *geometry)
{
    size_t size = sizeof work->stride;
    memcpy(work->padding, record_values(geometry, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS), size);
    memcpy(work->post_padding, record_values(geometry, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS), size);
    memcpy(work->stride, record_values(geometry, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES), size);
    memcpy(work->dilation, record_values(geometry, CUDNN_ATTR_CONVOLUTION_DILATIONS), size);
    work->unsupported |=
        VALUE(cudnnDataType_t, geometry, CONVOLUTION_COMP_TYPE) != CUDNN_DATA_FLOAT ||
        VALUE(cudnnConvolutionMode_t, geometry, CONVOLUTION_CONV_MODE) != CUDNN_CROSS_CORRELATION;

    const int64_t *x = work->tensors[X].view.sizes, *w = work->tensors[W].view.sizes,
                  *y = work->tensors[Y].view.sizes;
    work->malformed |= x[0] != y[0] || x[3] != w[3] || y[3] != w[0];
    for (int i = 0; i < 2; i++) {
        int64_t padded = x[1 + i] + work->padding[i] + work->post_padding[i];
        int64_t window = (w[1 + i] - 1) * work->dilation[i] + 1;
        work->malformed |= y[1 + i] != (padded - window) / work->stride[i] + 1;
    }
}

static void read_convolution(Work *work, const Record *operation)
{
    while (directions[work->open].kind != operation->kind) {
        if (++work->open == ROLES)
            shim_abort("a graph that starts with no convolution is not modelled");
    }
    for (int role = 0; role < ROLES; role++)
        work->tensors[role] = read_tensor(operation, directions[work->open].tensors[role]);
    work->result = work->tensors[work->open];
    work->alpha = *(const float *)record_values(operation, directions[work->open].alpha);
    work->beta = *(const float *)record_values(operation, directions[work->open].beta);
    read_geometry(
        work, *(const Record *const *)record_values(operation, directions[work->open].geometry));
    work->unsupported |= work->beta != 0;
}

static bool same_sizes(const Operand *a, const Operand *b)
{
    return memcmp(a->view.sizes, b->view.sizes, sizeof a->view.sizes) == 0;
}

/* Returns the step's letter: a for an addend, b for a bias, r for ReLU. */
static char read_step(Work *work, const Record *operation)
{
    Operand from = read_tensor(operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    Operand to = read_tensor(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    work->malformed |= from.id != work->result.id || to.id == from.id || !same_sizes(&from, &to);
    work->unsupported |= !from.is_virtual || from.view.type != TYPE_FLOAT;
    work->result = to;

    Step *step = &work->steps[work->step_count++];
    const Record *function = LINKED(operation, OPERATION_POINTWISE_PW_DESCRIPTOR);
    step->mode = VALUE(cudnnPointwiseMode_t, function, POINTWISE_MODE);
    if (step->mode != CUDNN_POINTWISE_ADD)
        return step->mode == CUDNN_POINTWISE_RELU_FWD ? 'r' : '?';

    step->operand = read_tensor(operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    const Strided *operand = &step->operand.view;
    bool is_bias = strided_count(operand) == (size_t)operand->sizes[3];
    work->malformed |=
        is_bias ? operand->sizes[3] != to.view.sizes[3] : !same_sizes(&step->operand, &to);
    return is_bias ? 'b' : 'a';
}

/* The tensors that are in memory; the result is the first. */
static int list_stored(Work *work, Operand *stored[ROLES + MAX_STEPS])
{
    int count = 0;
    stored[count++] = &work->result;
    for (int role = 0; role < ROLES; role++) {
        if (role != work->open)
            stored[count++] = &work->tensors[role];
    }
    for (int i = 0; i < work->step_count; i++) {
        if (work->steps[i].mode == CUDNN_POINTWISE_ADD)
            stored[count++] = &work->steps[i].operand;
    }
    return count;
}

static Work read_graph(const Record *graph)
{
    const Record *const *operations = record_values(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    int64_t count = record_find(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS)->count;
    if (count > 1 + MAX_STEPS)
        shim_abort("a graph of %d operations is not modelled", (int)count);
    Work work = {0};
    read_convolution(&work, operations[0]);
    char pattern[MAX_STEPS + 1] = "";
    for (int i = 1; i < count; i++)
        pattern[i - 1] = read_step(&work, operations[i]);
    const char *from_bias = pattern + (*pattern == 'a');
    bool precompiled = strcmp(from_bias, "b") == 0 || strcmp(from_bias, "br") == 0;
    work.unsupported |= count > 1 && (work.open != Y || !precompiled);

    Operand *stored[ROLES + MAX_STEPS];
    for (int i = list_stored(&work, stored) - 1; i >= 0; i--) {
        work.malformed |= stored[i]->is_virtual;
        work.unsupported |= stored[i]->view.type != work.result.view.type ||
                            stored[i]->alignment < TENSOR_CORE_ALIGNMENT;
    }
    work.unsupported |= work.result.view.type == TYPE_BF16 && current_capability() < 80;
    return work;
}

Verdict graph_judge(const Record *graph)
{
    Work work = read_graph(graph);
    if (work.malformed)
        return GRAPH_MALFORMED;
    return work.unsupported ? GRAPH_UNSUPPORTED : work.step_count > 0 ? GRAPH_FUSED : GRAPH_PLAIN;
}

bool graph_is_fp32(const Record *graph)
{
    return read_graph(graph).result.view.type == TYPE_FLOAT;
}

/* The products of one output pixel and one tap. Every direction sums the same ones. */
static void sum_tap(int open, float *x, float *w, float *y, const int64_t filter[AXES])
{
    int64_t inputs = filter[3];
    for (int64_t o = 0; o < filter[0]; o++, w += filter[1] * filter[2] * inputs) {
        if (open == Y) {
            float sum = 0;
#pragma omp simd reduction(+ : sum)
            for (int64_t i = 0; i < inputs; i++)
                sum += x[i] * w[i];
            y[o] += sum;
            continue;
        }
        float *to = open == X ? x : w, *from = open == X ? w : x, dy = y[o];
        for (int64_t i = 0; i < inputs; i++)
            to[i] += from[i] * dy;
    }
}

static void convolve(const Work *work, float *const values[ROLES])
{
    const int64_t *x = work->tensors[X].view.sizes, *w = work->tensors[W].view.sizes,
                  *y = work->tensors[Y].view.sizes;
    for (int64_t pixel = 0; pixel < y[0] * y[1] * y[2]; pixel++) {
        int64_t frame = pixel / y[2] / y[1];
        int64_t top = pixel / y[2] % y[1] * work->stride[0] - work->padding[0];
        int64_t left = pixel % y[2] * work->stride[1] - work->padding[1];
        for (int64_t tap = 0; tap < w[1] * w[2]; tap++) {
            int64_t row = top + tap / w[2] * work->dilation[0];
            int64_t column = left + tap % w[2] * work->dilation[1];
            if (row >= 0 && row < x[1] && column >= 0 && column < x[2])
                sum_tap(work->open, values[X] + ((frame * x[1] + row) * x[2] + column) * x[3],
                        values[W] + tap * w[3], values[Y] + pixel * y[3], w);
        }
    }
}

static void run_step(const Step *step, float *values, size_t count)
{
    if (step->mode == CUDNN_POINTWISE_RELU_FWD) {
        for (size_t i = 0; i < count; i++)
            values[i] = values[i] < 0 ? 0 : values[i];
        return;
    }
    float *operand = strided_read(&step->operand.view);
    size_t period = strided_count(&step->operand.view);
    for (size_t i = 0; i < count; i++)
        values[i] += operand[i % period];
    free(operand);
}

static void run_work(const void *arguments)
{
    const Work *work = arguments;
    size_t count = strided_count(&work->result.view);
    strided_spoil(&work->workspace);
    float *values[ROLES], *result = xcalloc(count, sizeof *result);
    for (int role = 0; role < ROLES; role++)
        values[role] = role == work->open ? result : strided_read(&work->tensors[role].view);
    convolve(work, values);
    for (size_t i = 0; i < count; i++)
        result[i] *= work->alpha;
    for (int i = 0; i < work->step_count; i++)
        run_step(&work->steps[i], result, count);
    strided_write(&work->result.view, result);
    for (int role = 0; role < ROLES; role++)
        free(values[role]);
}

void graph_enqueue(const Record *graph, const Record *pack, size_t workspace, cudaStream_t stream)
{
    Work work = read_graph(graph);
    Operand *stored[ROLES + MAX_STEPS];
    int count = list_stored(&work, stored);
    if (record_find(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)->count != count)
        shim_abort("a variant pack does not list the graph's %d tensors", count);
    for (int i = 0; i < count; i++) {
        operand_bind(stored[i], pack);
        if (i > 0 && strided_overlap(&stored[i]->view, &work.result.view))
            shim_abort("an input of a cuDNN graph overlaps its result");
    }
    work.workspace = workspace_bind(pack, workspace);
    stream_enqueue(stream, run_work, &work, sizeof work);
}
