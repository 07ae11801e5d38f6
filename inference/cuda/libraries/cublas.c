/* Matrix products on cuBLASLt: matmul, and 1x1 convolution with its gradients, which are matmul's
 * three forms with the whole batch as one matrix.
 *
 * The library reads by columns, so it sees the transpose of each of our matrices. It is asked for
 * the transposed product, which is the same two factors the other way round. */
#include <cublasLt.h>

#include "inference/cuda/libraries/libraries.h"
#include "inference/cuda/libraries/port.h"
#include "inference/cuda/libraries/trial.h"

enum {
    MAX_WORKSPACE = 32 << 20, /* bytes: what NVIDIA advises for an H100 */
    CANDIDATES = 8,
};

typedef struct {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t left_layout, right_layout, result_layout;
    cublasLtMatmulHeuristicResult_t choice;
    Port left, right, bias, addend;
    size_t workspace; /* its offset in the scratch */
} Product;

/* The value is given with its type, which the library checks by size. */
#define SET(card, setter, descriptor, attribute, Type, value) \
    CUBLAS(card, setter(descriptor, attribute, &(Type){value}, sizeof(Type)))
#define SET_LAYOUT(card, ...) SET(card, cublasLtMatrixLayoutSetAttribute, __VA_ARGS__)
#define SET_OPERATION(card, ...) SET(card, cublasLtMatmulDescSetAttribute, __VA_ARGS__)
#define SET_PREFERENCE(card, ...) SET(card, cublasLtMatmulPreferenceSetAttribute, __VA_ARGS__)

static MatmulForm form_of(const Node *node)
{
    if (node->op == &matmul_op)
        return *(const MatmulForm *)node->parameters;
    if (node->op == &convolution_op)
        return MATMUL_AB;
    return node->op == &convolution_input_gradient_op ? MATMUL_A_BT : MATMUL_AT_B;
}

static int count_matrices(const Node *node)
{
    return node->op == &matmul_op ? node->shape.n : 1;
}

static cublasLtMatrixLayout_t lay_out(const Stage *stage, Shape shape, ElementType type)
{
    static const cudaDataType types[] = {
        [TYPE_FLOAT] = CUDA_R_32F, [TYPE_BF16] = CUDA_R_16BF, [TYPE_FP16] = CUDA_R_16F};
    Card *card = stage->card;
    int matrices = count_matrices(stage->node);
    size_t pixels = shape_pixels(shape) / matrices;

    cublasLtMatrixLayout_t layout = NULL;
    CUBLAS(card, cublasLtMatrixLayoutCreate(&layout, types[type], shape.c, pixels, shape.c));
    if (matrices > 1) {
        SET_LAYOUT(card, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, matrices);
        SET_LAYOUT(card, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
                   pixels * shape.c);
    }
    return layout;
}

static cublasLtEpilogue_t epilogue_of(const Node *node)
{
    if (node->inputs[BIAS])
        return node->rectify ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
    return node->rectify ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
}

static void set_bias(Card *card, const Product *product, const void *bias)
{
    SET_OPERATION(card, product->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, const void *, bias);
}

static void describe(const Stage *stage, Product *product)
{
    const Node *node = stage->node;
    Card *card = stage->card;
    product->left_layout = lay_out(stage, node->inputs[0]->shape, factor_type(node));
    product->right_layout = lay_out(stage, node->inputs[1]->shape, factor_type(node));
    product->result_layout = lay_out(stage, node->shape, node->type);

    CUBLAS(card, cublasLtMatmulDescCreate(&product->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    SET_OPERATION(card, product->operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
                  form_of(node) == MATMUL_A_BT ? CUBLAS_OP_T : CUBLAS_OP_N);
    SET_OPERATION(card, product->operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
                  form_of(node) == MATMUL_AT_B ? CUBLAS_OP_T : CUBLAS_OP_N);
    SET_OPERATION(card, product->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
                  epilogue_of(node));
    if (node->inputs[BIAS]) /* the heuristic looks only at how the address is aligned */
        set_bias(card, product, (void *)CACHE_LINE); /* NOLINT(performance-no-int-to-ptr) */
}

/* A tensor starts on a cache line, but its later matrices may not. */
static uint32_t alignment_of(const Node *node, Shape shape, ElementType type)
{
    int matrices = count_matrices(node);
    size_t stride = shape_size(shape) / matrices * element_size(type);
    uint32_t alignment = CACHE_LINE;
    while (matrices > 1 && stride % alignment != 0)
        alignment /= 2;
    return alignment;
}

static cublasLtMatmulPreference_t state_preference(const Stage *stage)
{
    const Node *node = stage->node;
    Card *card = stage->card;
    uint32_t left = alignment_of(node, node->inputs[0]->shape, factor_type(node));
    uint32_t right = alignment_of(node, node->inputs[1]->shape, factor_type(node));
    uint32_t result = alignment_of(node, node->shape, node->type);

    cublasLtMatmulPreference_t wish = NULL;
    CUBLAS(card, cublasLtMatmulPreferenceCreate(&wish));
    SET_PREFERENCE(card, wish, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, uint32_t, right);
    SET_PREFERENCE(card, wish, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, uint32_t, left);
    SET_PREFERENCE(card, wish, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, uint32_t, result);
    SET_PREFERENCE(card, wish, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, uint32_t, result);
    SET_PREFERENCE(card, wish, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, MAX_WORKSPACE);

    /* A sum that is split must be gathered in fp32, by a pass of its own. */
    SET_PREFERENCE(card, wish, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
                   CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    return wish;
}

static cublasStatus_t product_enqueue(const Product *product, Card *card, cudaStream_t stream,
                                      void *const addresses[SLOTS])
{
    if (addresses[SLOT_BIAS])
        set_bias(card, product, addresses[SLOT_BIAS]);
    void *addend = addresses[SLOT_ADDEND], *result = addresses[SLOT_RESULT];
    float alpha = 1, beta = addend ? 1 : 0;
    return cublasLtMatmul(card->cublas, product->operation, &alpha, addresses[SLOT_SECOND],
                          product->right_layout, addresses[SLOT_FIRST], product->left_layout, &beta,
                          addend ? addend : result, product->result_layout, result,
                          product->result_layout, &product->choice.algo, addresses[SLOT_WORKSPACE],
                          product->choice.workspaceSize, stream);
}

static bool attempt_product(const void *product, Card *card, void *const addresses[SLOTS])
{
    return product_enqueue(product, card, card->stream, addresses) == CUBLAS_STATUS_SUCCESS;
}

static size_t input_bytes(const Node *node, int input, ElementType type)
{
    return node->inputs[input] ? shape_size(node->inputs[input]->shape) * element_size(type) : 0;
}

/* The heuristic is not told of the addend, and some algorithms take one only in place. */
static bool launches(const Stage *stage, const Product *product)
{
    const Node *node = stage->node;
    size_t bytes[SLOTS] = {
        [SLOT_WORKSPACE] = product->choice.workspaceSize,
        [SLOT_FIRST] = input_bytes(node, 0, factor_type(node)),
        [SLOT_SECOND] = input_bytes(node, 1, factor_type(node)),
        [SLOT_RESULT] = node_bytes(node),
        [SLOT_BIAS] = input_bytes(node, BIAS, node->type),
        [SLOT_ADDEND] = input_bytes(node, ADDEND, node->type),
    };
    return trial_passes(stage->card, attempt_product, product, bytes);
}

/* Returns how many there are, with the best first. */
static int list_algorithms(const Stage *stage, const Product *product,
                           cublasLtMatmulHeuristicResult_t candidates[CANDIDATES])
{
    cublasLtMatmulPreference_t preference = state_preference(stage);
    int count = 0;
    bool found = !stage->card->failed &&
                 cublasLtMatmulAlgoGetHeuristic(
                     stage->card->cublas, product->operation, product->right_layout,
                     product->left_layout, product->result_layout, product->result_layout,
                     preference, CANDIDATES, candidates, &count) == CUBLAS_STATUS_SUCCESS;
    if (preference)
        cublasLtMatmulPreferenceDestroy(preference);
    return found ? count : 0;
}

static bool choose_algorithm(const Stage *stage, Product *product)
{
    cublasLtMatmulHeuristicResult_t candidates[CANDIDATES];
    for (int i = 0, count = list_algorithms(stage, product, candidates); i < count; i++) {
        product->choice = candidates[i];
        if (product->choice.state == CUBLAS_STATUS_SUCCESS && launches(stage, product))
            return true;
    }
    return false;
}

static void prepare_product(Stage *stage)
{
    const Node *node = stage->node;
    Product *product = stage->setup = arena_alloc(stage->arena, sizeof *product);
    describe(stage, product);
    if (!choose_algorithm(stage, product)) {
        stage->declined = true;
        return;
    }
    product->left = port_open(stage, 0, factor_type(node), AS_STORED);
    product->right = port_open(stage, 1, factor_type(node), AS_STORED);
    product->bias = port_open(stage, BIAS, node->type, AS_STORED);
    product->addend = port_open(stage, ADDEND, node->type, AS_STORED);
    product->workspace = stage_reserve(stage, product->choice.workspaceSize);
}

static void launch_product(const Call *call)
{
    const Product *product = call->setup;
    void *addresses[SLOTS] = {
        [SLOT_WORKSPACE] = call->scratch + product->workspace,
        [SLOT_FIRST] = port_read(&product->left, call),
        [SLOT_SECOND] = port_read(&product->right, call),
        [SLOT_RESULT] = call->out.data,
        [SLOT_BIAS] = port_read(&product->bias, call),
        [SLOT_ADDEND] = port_read(&product->addend, call),
    };
    CUBLAS(call->card, product_enqueue(product, call->card, call->stream, addresses));
}

static void release_product(void *setup)
{
    const Product *product = setup;
    cublasLtMatrixLayout_t layouts[] = {product->left_layout, product->right_layout,
                                        product->result_layout};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i])
            cublasLtMatrixLayoutDestroy(layouts[i]);
    }
    if (product->operation)
        cublasLtMatmulDescDestroy(product->operation);
}

const Kernel cublas_kernels[] = {
    {&matmul_op, launch_product, prepare_product, NULL, release_product},
    {&convolution_op, launch_product, prepare_product, is_matrix_product, release_product},
    {&convolution_input_gradient_op, launch_product, prepare_product, is_matrix_product,
     release_product},
    {&convolution_weight_gradient_op, launch_product, prepare_product, is_matrix_product,
     release_product},
    {0},
};
