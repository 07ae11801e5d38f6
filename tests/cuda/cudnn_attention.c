/* What cuDNN's graphs of attention mean. The way forward is one operation. The way back is taken
 * literally, an operation at a time, on tensors of [frames, heads, rows, columns]. */
#include "base/memory.h"
#include "tests/cuda/cudnn.h"
#include "tests/cuda/runtime.h"
#include "tests/cuda/shim.h"

enum {
    MAX_STEPS = 18,
    MAX_OPERANDS = 6,
    MAX_ID = 64,
    ROWS = 2,
    COLUMNS = 3,
};

/* Its operands are in the order of the table below, and one that is left out has the id 0. */
typedef struct {
    cudnnBackendDescriptorType_t kind;
    cudnnPointwiseMode_t mode;
    Operand operands[MAX_OPERANDS];
    int result_count;
} Step;

typedef struct {
    Step steps[MAX_STEPS];
    int count;
    Strided workspace;
} Work;

#define OF(name) CUDNN_ATTR_OPERATION_##name
#define KIND(name) CUDNN_BACKEND_OPERATION_##name##_DESCRIPTOR

/* The results come first. */
static const struct {
    cudnnBackendDescriptorType_t kind;
    int result_count;
    cudnnBackendAttributeName_t operands[MAX_OPERANDS];
} kinds[] = {
    {KIND(POINTWISE), 1, {OF(POINTWISE_YDESC), OF(POINTWISE_XDESC), OF(POINTWISE_BDESC)}},
    {KIND(MATMUL), 1, {OF(MATMUL_CDESC), OF(MATMUL_ADESC), OF(MATMUL_BDESC)}},
    {KIND(REDUCTION), 1, {OF(REDUCTION_YDESC), OF(REDUCTION_XDESC)}},
    {KIND(RESHAPE), 1, {OF(RESHAPE_YDESC), OF(RESHAPE_XDESC)}},
    {KIND(SDPA_FWD),
     2,
     {OF(SDPA_FWD_ODESC), OF(SDPA_FWD_STATSDESC), OF(SDPA_FWD_QDESC), OF(SDPA_FWD_KDESC),
      OF(SDPA_FWD_VDESC), OF(SDPA_FWD_SCALEDESC)}},
};

bool graph_is_attention(const Record *graph)
{
    cudnnBackendDescriptorType_t first = LINKED(graph, OPERATIONGRAPH_OPS)->kind;
    return first == KIND(SDPA_FWD) || first == KIND(POINTWISE);
}

static Step read_step(const Record *operation)
{
    size_t row = 0;
    while (kinds[row].kind != operation->kind) {
        if (++row == COUNT_OF(kinds))
            shim_abort("an operation of kind %d is not modelled", operation->kind);
    }
    Step step = {operation->kind, .result_count = kinds[row].result_count};
    for (int i = 0; i < MAX_OPERANDS && kinds[row].operands[i]; i++) {
        if (record_find(operation, kinds[row].operands[i]))
            step.operands[i] = operand_read(operation, kinds[row].operands[i]);
        if (step.operands[i].id >= MAX_ID)
            shim_abort("so large an id is not modelled");
    }
    if (step.kind == KIND(POINTWISE))
        step.mode = VALUE(cudnnPointwiseMode_t,
                          LINKED(operation, OPERATION_POINTWISE_PW_DESCRIPTOR), POINTWISE_MODE);
    return step;
}

/* Packed values, by id. */
typedef float *Values[MAX_ID];

static void run_pointwise(const Step *step, const Values values)
{
    const Operand *y = &step->operands[0], *b = &step->operands[2];
    const float *x = values[step->operands[1].id], *operand = values[b->id];
    size_t count = strided_count(&y->view), repeats = b->id ? count / strided_count(&b->view) : 1;
    for (size_t i = 0; i < count; i++) {
        if (step->mode == CUDNN_POINTWISE_EXP)
            values[y->id][i] = expf(x[i]);
        else if (step->mode == CUDNN_POINTWISE_MUL)
            values[y->id][i] = x[i] * operand[i / repeats];
        else if (step->mode == CUDNN_POINTWISE_SUB)
            values[y->id][i] = x[i] - operand[i / repeats];
        else
            shim_abort("function %d is not modelled", step->mode);
    }
}

static void run_matmul(const Step *step, const Values values)
{
    const Operand *c = &step->operands[0], *a = &step->operands[1], *b = &step->operands[2];
    size_t rows = c->view.sizes[ROWS], columns = c->view.sizes[COLUMNS];
    size_t depth = a->view.sizes[COLUMNS];
    for (size_t row = 0; row < strided_count(&c->view) / columns; row++) {
        const float *right = values[b->id] + row / rows * depth * columns;
        for (size_t k = 0; k < depth; k++) {
            for (size_t i = 0; i < columns; i++)
                values[c->id][row * columns + i] +=
                    values[a->id][row * depth + k] * right[k * columns + i];
        }
    }
}

static void run_reduction(const Step *step, const Values values)
{
    const Operand *y = &step->operands[0], *x = &step->operands[1];
    for (size_t i = 0; i < strided_count(&x->view); i++)
        values[y->id][i / x->view.sizes[COLUMNS]] += values[x->id][i];
}

static void run_reshape(const Step *step, const Values values)
{
    const Operand *y = &step->operands[0], *x = &step->operands[1];
    const int64_t *from = x->view.strides, *to = y->view.strides;
    if (to[0] != from[0] || to[1] != from[1] || to[ROWS] != from[COLUMNS] ||
        to[COLUMNS] != from[ROWS])
        shim_abort("a view that is no transpose is not modelled");
    size_t rows = y->view.sizes[ROWS], columns = y->view.sizes[COLUMNS], size = rows * columns;
    for (size_t i = 0; i < strided_count(&y->view); i++)
        values[y->id][i] = values[x->id][i / size * size + i % columns * rows + i % size / columns];
}

static void run_sdpa(const Step *step, const Values values)
{
    const Operand *operands = step->operands;
    float *y = values[operands[0].id], *log_totals = values[operands[1].id];
    const float *q = values[operands[2].id], scale = *values[operands[5].id];
    size_t queries = operands[2].view.sizes[ROWS], size = operands[2].view.sizes[COLUMNS];
    size_t keys = operands[3].view.sizes[ROWS];
    double *shares = xcalloc(keys, sizeof *shares);
    for (size_t row = 0; row < strided_count(&operands[2].view) / size; row++) {
        const float *k = values[operands[3].id] + row / queries * keys * size;
        const float *v = values[operands[4].id] + row / queries * keys * size;
        double total = 0; /* whose range spares us the maximum */
        for (size_t key = 0; key < keys; key++) {
            float score = 0;
            for (size_t c = 0; c < size; c++)
                score += q[row * size + c] * k[key * size + c];
            total += shares[key] = exp((double)score * scale);
        }
        for (size_t i = 0; i < keys * size; i++)
            y[row * size + i % size] += shares[i / size] / total * v[i];
        if (log_totals)
            log_totals[row] = log(total);
    }
    free(shares);
}

static void fetch(const Operand *operand, bool is_result, Values values)
{
    if (operand->id == 0 || values[operand->id])
        return;
    if (!is_result && operand->is_virtual)
        shim_abort("a virtual tensor is read before it is made");
    if (is_result || operand->by_value)
        *(values[operand->id] = xcalloc(strided_count(&operand->view), sizeof(float))) =
            operand->value;
    else
        values[operand->id] = strided_read(&operand->view);
}

static void run_work(const void *arguments)
{
    const Work *work = arguments;
    strided_spoil(&work->workspace);
    Values values = {0};
    for (const Step *step = work->steps; step < work->steps + work->count; step++) {
        for (int i = 0; i < MAX_OPERANDS; i++)
            fetch(&step->operands[i], i < step->result_count, values);
        if (step->kind == KIND(POINTWISE))
            run_pointwise(step, values);
        else if (step->kind == KIND(MATMUL))
            run_matmul(step, values);
        else if (step->kind == KIND(REDUCTION))
            run_reduction(step, values);
        else if (step->kind == KIND(RESHAPE))
            run_reshape(step, values);
        else
            run_sdpa(step, values);
        for (const Operand *out = step->operands; out < step->operands + step->result_count;
             out++) {
            if (out->id && !out->is_virtual)
                strided_write(&out->view, values[out->id]);
        }
    }
    for (int id = 0; id < MAX_ID; id++)
        free(values[id]);
}

void attention_enqueue(const Record *graph, const Record *pack, size_t workspace,
                       cudaStream_t stream)
{
    const Record *const *operations = record_values(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    Work work = {.count = record_find(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS)->count,
                 .workspace = workspace_bind(pack, workspace)};
    if (work.count > MAX_STEPS)
        shim_abort("a graph of %d operations is not modelled", work.count);
    uint64_t bound = 0;
    for (int i = 0; i < work.count; i++) {
        Step *step = &work.steps[i];
        *step = read_step(operations[i]);
        for (Operand *each = step->operands; each < step->operands + MAX_OPERANDS; each++) {
            if (each->id && !each->is_virtual) {
                operand_bind(each, pack);
                bound |= (uint64_t)1 << each->id;
            }
        }
    }
    if (record_find(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)->count != __builtin_popcountll(bound))
        shim_abort("a variant pack does not list just the graph's tensors");
    stream_enqueue(stream, run_work, &work, sizeof work);
}
