/* A stand-in for cuBLASLt: D = epilogue(alpha op(A) op(B) + beta C), by columns. It knows only what
 * its descriptors say, and refuses what the library's documentation does not allow. */
#include <cublasLt.h>

#include "base/memory.h"
#include "tests/cuda/runtime.h"
#include "tests/cuda/shim.h"
#include "tests/cuda/tensors.h"

enum {
    MATRIX_A,
    MATRIX_B,
    MATRIX_C,
    MATRIX_D,
    MATRICES
};

enum {
    FULL_ALIGNMENT = 256,
    WORKSPACE = 1024, /* what every algorithm wants, if it may */
    OFFERED = 2,      /* algorithms, of which the first works only in place */
};

struct cublasLtContext {
    int card;
};

typedef struct {
    cudaDataType type;
    int64_t rows, columns, leading, stride;
    int32_t count;
} Matrix;

typedef struct {
    int32_t transposes[2];
    uint32_t epilogue;
    void *bias;
} Operation;

typedef struct {
    uint64_t workspace;
    uint32_t reductions, alignments[MATRICES];
} Preference;

/* What the heuristic was promised. */
typedef struct {
    uint32_t alignments[MATRICES], bias_alignment;
    uint32_t epilogue;
    uint64_t workspace;
    bool only_in_place; /* C must be D */
} Algorithm;

_Static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t), "it travels in one");

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle)
{
    forbid_while_capturing("cublasLtCreate");
    *lightHandle = xmalloc(sizeof **lightHandle);
    cudaGetDevice(&(*lightHandle)->card);
    return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion(void)
{
    return CUBLAS_VER_MAJOR * 10000 + CUBLAS_VER_MINOR * 100 + CUBLAS_VER_PATCH;
}

const char *cublasLtGetStatusString(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_NOT_SUPPORTED ? "the requested functionality is not supported"
                                                 : "an invalid value was used as an argument";
}

/* Descriptors. */

static void *copy_of(const void *initial, size_t size)
{
    return memcpy(xmalloc(size), initial, size);
}

static cublasStatus_t destroy(void *descriptor)
{
    if (!descriptor)
        shim_abort("a descriptor that was never created is destroyed");
    free(descriptor);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set(void *field, size_t field_size, const void *value, size_t size)
{
    if (size != field_size)
        return CUBLAS_STATUS_INVALID_VALUE;
    memcpy(field, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

#define SET(field) set(&(field), sizeof(field), buf, sizeInBytes)

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld)
{
    *matLayout = copy_of(&(Matrix){type, rows, cols, ld, .count = 1}, sizeof(Matrix));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes)
{
    Matrix *matrix = (Matrix *)matLayout;
    if (attr == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
        return SET(matrix->count);
    if (attr == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)
        return SET(matrix->stride);
    shim_abort("attribute %d of a matrix is not modelled", attr);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout)
{
    return destroy(matLayout);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType)
{
    if (computeType != CUBLAS_COMPUTE_32F || scaleType != CUDA_R_32F)
        shim_abort("products must be summed and scaled in fp32");
    *matmulDesc = copy_of(&(Operation){.epilogue = CUBLASLT_EPILOGUE_DEFAULT}, sizeof(Operation));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes)
{
    Operation *operation = (Operation *)matmulDesc;
    switch (attr) {
    case CUBLASLT_MATMUL_DESC_TRANSA:
        return SET(operation->transposes[MATRIX_A]);
    case CUBLASLT_MATMUL_DESC_TRANSB:
        return SET(operation->transposes[MATRIX_B]);
    case CUBLASLT_MATMUL_DESC_EPILOGUE:
        return SET(operation->epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
        return SET(operation->bias);
    default:
        shim_abort("attribute %d of a product is not modelled", attr);
    }
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc)
{
    return destroy(matmulDesc);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref)
{
    Preference defaults = {.reductions = CUBLASLT_REDUCTION_SCHEME_MASK};
    for (int m = 0; m < MATRICES; m++)
        defaults.alignments[m] = FULL_ALIGNMENT;
    *pref = copy_of(&defaults, sizeof defaults);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes)
{
    Preference *preference = (Preference *)pref;
    switch (attr) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES:
        return SET(preference->workspace);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK:
        return SET(preference->reductions);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES ... CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES:
        return SET(preference->alignments[attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES]);
    default:
        shim_abort("attribute %d of a preference is not modelled", attr);
    }
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref)
{
    return destroy(pref);
}

/* Products. */

typedef struct {
    Strided matrices[MATRICES]; /* each as [1, count, columns, rows], after op() */
    Strided bias, workspace;
    float alpha, beta;
    bool rectifies;
} Product;

static Strided view_of(const Matrix *matrix, bool transposed)
{
    ElementType type = matrix->type == CUDA_R_32F   ? TYPE_FLOAT
                       : matrix->type == CUDA_R_16F ? TYPE_FP16
                                                    : TYPE_BF16;
    Strided view = {.type = type, .sizes = {1, matrix->count}, .strides = {0, matrix->stride}};
    view.sizes[2 + transposed] = matrix->columns;
    view.strides[2 + transposed] = matrix->leading;
    view.sizes[3 - transposed] = matrix->rows;
    view.strides[3 - transposed] = 1;
    return view;
}

static bool types_are_supported(const Matrix *const matrices[])
{
    cudaDataType factors = matrices[MATRIX_A]->type, result = matrices[MATRIX_D]->type;
    bool known = factors == CUDA_R_32F || factors == CUDA_R_16F ||
                 (factors == CUDA_R_16BF && current_capability() >= 80);
    return known && matrices[MATRIX_B]->type == factors && matrices[MATRIX_C]->type == result &&
           (result == factors || result == CUDA_R_32F);
}

static cublasStatus_t describe(cublasLtHandle_t handle, const Operation *operation,
                               const Matrix *const matrices[], Product *product)
{
    int card;
    cudaGetDevice(&card);
    if (handle->card != card)
        shim_abort("cuBLASLt's handle of card %d was used on card %d", handle->card, card);

    for (int m = 0; m < MATRICES; m++) {
        if (matrices[m]->leading < matrices[m]->rows ||
            matrices[m]->count != matrices[MATRIX_D]->count)
            return CUBLAS_STATUS_INVALID_VALUE;
        product->matrices[m] =
            view_of(matrices[m], m <= MATRIX_B && operation->transposes[m] == CUBLAS_OP_T);
    }
    const int64_t *a = product->matrices[MATRIX_A].sizes, *b = product->matrices[MATRIX_B].sizes,
                  *c = product->matrices[MATRIX_C].sizes, *d = product->matrices[MATRIX_D].sizes;
    if (a[3] != d[3] || a[2] != b[3] || b[2] != d[2] || c[2] != d[2] || c[3] != d[3])
        return CUBLAS_STATUS_INVALID_VALUE;

    uint32_t epilogue = operation->epilogue;
    if (epilogue != CUBLASLT_EPILOGUE_DEFAULT && (epilogue & ~CUBLASLT_EPILOGUE_RELU_BIAS))
        shim_abort("epilogue %u is not modelled", epilogue);
    product->rectifies = epilogue & CUBLASLT_EPILOGUE_RELU;
    if (epilogue & CUBLASLT_EPILOGUE_BIAS) {
        if (!operation->bias)
            return CUBLAS_STATUS_INVALID_VALUE;
        product->bias = (Strided){
            operation->bias, product->matrices[MATRIX_D].type, {1, 1, 1, d[3]}, {0, 0, 0, 1}};
    }
    return types_are_supported(matrices) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount)
{
    const Operation *operation = (Operation *)operationDesc;
    const Preference *wish = (Preference *)preference;
    const Matrix *matrices[] = {(Matrix *)Adesc, (Matrix *)Bdesc, (Matrix *)Cdesc, (Matrix *)Ddesc};
    cublasStatus_t status = describe(lightHandle, operation, matrices, &(Product){0});
    if (status != CUBLAS_STATUS_SUCCESS || requestedAlgoCount < OFFERED)
        shim_abort("cuBLASLt is asked for a product that it never has: %s",
                   cublasLtGetStatusString(status));
    if (wish->reductions & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE)
        shim_abort("a split sum could be gathered in 16 bits");

    uintptr_t bias = (uintptr_t)operation->bias | FULL_ALIGNMENT;
    Algorithm algorithm = {
        .bias_alignment = bias & -bias,
        .epilogue = operation->epilogue,
        .workspace = wish->workspace >= WORKSPACE ? WORKSPACE : 0,
    };
    memcpy(algorithm.alignments, wish->alignments, sizeof algorithm.alignments);
    for (int i = 0; i < OFFERED; i++) {
        algorithm.only_in_place = i == 0;
        heuristicResultsArray[i] =
            (cublasLtMatmulHeuristicResult_t){.workspaceSize = algorithm.workspace};
        memcpy(&heuristicResultsArray[i].algo, &algorithm, sizeof algorithm);
    }
    *returnAlgoCount = told_to_refuse("products") ? 0 : OFFERED;
    return CUBLAS_STATUS_SUCCESS;
}

static void run_product(const void *arguments)
{
    const Product *product = arguments;
    const Strided *matrices = product->matrices;
    strided_spoil(&product->workspace);
    float *a = strided_read(&matrices[MATRIX_A]), *b = strided_read(&matrices[MATRIX_B]);
    float *c = product->beta != 0 ? strided_read(&matrices[MATRIX_C]) : NULL;
    float *bias = product->bias.data ? strided_read(&product->bias) : NULL;
    float *d = xcalloc(strided_count(&matrices[MATRIX_D]), sizeof *d);

    int64_t rows = matrices[MATRIX_D].sizes[3], columns = matrices[MATRIX_D].sizes[2];
    int64_t depth = matrices[MATRIX_A].sizes[2];
    for (int64_t column = 0; column < matrices[MATRIX_D].sizes[1] * columns; column++) {
        const float *left = a + column / columns * depth * rows;
        float *sums = d + column * rows;
        for (int64_t k = 0; k < depth; k++) {
            float factor = product->alpha * b[column * depth + k];
            for (int64_t row = 0; row < rows; row++)
                sums[row] += left[k * rows + row] * factor;
        }
        for (int64_t row = 0; row < rows; row++) {
            sums[row] += (c ? product->beta * c[column * rows + row] : 0) + (bias ? bias[row] : 0);
            sums[row] = product->rectifies && sums[row] < 0 ? 0 : sums[row];
        }
    }
    strided_write(&matrices[MATRIX_D], d);
    free(a);
    free(b);
    free(c);
    free(d);
    free(bias);
}

static void check_memory(const Product *product, const Algorithm *algorithm)
{
    static const char *const names[] = {"matrix A", "matrix B", "matrix C", "matrix D"};
    const Strided *result = &product->matrices[MATRIX_D];
    for (int m = 0; m < MATRICES; m++) {
        const Strided *matrix = &product->matrices[m];
        strided_check(matrix, algorithm->alignments[m], names[m]);
        if (matrix->strides[1] * element_size(matrix->type) % algorithm->alignments[m] != 0)
            shim_abort("%s is aligned as promised only at the start of its batch", names[m]);
        if (strided_overlap(matrix, result) && (m <= MATRIX_B || matrix->data != result->data))
            shim_abort("%s overlaps the result", names[m]);
    }
    strided_check(&product->bias, algorithm->bias_alignment, "the bias");
    strided_check(&product->workspace, FULL_ALIGNMENT, "the workspace");
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream)
{
    const Operation *operation = (Operation *)computeDesc;
    const Matrix *matrices[] = {(Matrix *)Adesc, (Matrix *)Bdesc, (Matrix *)Cdesc, (Matrix *)Ddesc};
    Product product = {
        .workspace = strided_bytes(workspace, workspaceSizeInBytes),
        .alpha = *(const float *)alpha,
        .beta = *(const float *)beta,
    };
    cublasStatus_t status = describe(lightHandle, operation, matrices, &product);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;

    Algorithm algorithm;
    memcpy(&algorithm, algo, sizeof algorithm);
    if (algorithm.epilogue != operation->epilogue || workspaceSizeInBytes < algorithm.workspace ||
        (algorithm.only_in_place && C != D))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    const void *addresses[] = {A, B, C, D};
    for (int m = 0; m < MATRICES; m++)
        product.matrices[m].data = (void *)addresses[m];
    check_memory(&product, &algorithm);
    stream_enqueue(stream, run_product, &product, sizeof product);
    return CUBLAS_STATUS_SUCCESS;
}
