/* The way forward is one operation. The way back is written out as inference/ops/attention.c has
 * it, and cuDNN knows it only in this very form, which is that of NVIDIA's own front end. Of its
 * two endings, this is the one without atomics. */
#include "inference/cuda/libraries/sdpa_graphs.h"

/* Every tensor is [frames, heads, rows, columns]. */
static Extent extent_of(const Sdpa *sdpa, Rows rows)
{
    const Attention *attention = &sdpa->attention;
    return (Extent){{sdpa->frames, attention->heads, rows.count, attention->size},
                    {(int64_t)rows.count * rows.stride, attention->size, rows.stride, 1},
                    sdpa->type};
}

static Extent extent_of_role(const Sdpa *sdpa, AttentionRole role)
{
    return extent_of(sdpa, sdpa->attention.rows[role]);
}

static Extent extent_of_result(const Sdpa *sdpa)
{
    const Attention *attention = &sdpa->attention;
    return extent_of(sdpa, (Rows){.stride = attention->heads * attention->size,
                                  .count = attention->rows[QUERIES].count});
}

/* So many fp32 values for each query, with no gaps. */
static Extent per_query(const Sdpa *sdpa, int64_t columns)
{
    int64_t heads = sdpa->attention.heads, queries = sdpa->attention.rows[QUERIES].count;
    return (Extent){{sdpa->frames, heads, queries, columns},
                    {heads * queries * columns, queries * columns, columns, 1},
                    TYPE_FLOAT};
}

/* The same memory, as a factor of a product. */
static Extent transposed(const Sdpa *sdpa, Extent extent)
{
    const int64_t *sizes = extent.sizes, *strides = extent.strides;
    return (Extent){{sizes[0], sizes[1], sizes[3], sizes[2]},
                    {strides[0], strides[1], strides[3], strides[2]},
                    sdpa->type};
}

static void describe_forward(const Sdpa *sdpa, Draft *draft)
{
    Pool *pool = &draft->pool;
    Descriptor it = descriptor_create(pool, CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR);
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC,
                    draft_tensor(draft, SLOT_Q, extent_of_role(sdpa, QUERIES)));
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC,
                    draft_tensor(draft, SLOT_K, extent_of_role(sdpa, KEYS)));
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC,
                    draft_tensor(draft, SLOT_V, extent_of_role(sdpa, VALUES)));
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC,
                    draft_tensor(draft, SLOT_Y, extent_of_result(sdpa)));
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC,
                    draft_scalar(draft, SLOT_SCALE, attention_scale(&sdpa->attention)));
    if (sdpa->has_log_totals)
        descriptor_link(pool, it, CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC,
                        draft_tensor(draft, SLOT_LOG_TOTALS, per_query(sdpa, 1)));
    draft_add(draft, it);
}

/* Each of these returns its result. */

static Descriptor multiply_matrices(Draft *draft, Descriptor a, Descriptor b, Descriptor result)
{
    Pool *pool = &draft->pool;
    Descriptor how = descriptor_create(pool, CUDNN_BACKEND_MATMUL_DESCRIPTOR);
    draft_set_fp32(draft, how, CUDNN_ATTR_MATMUL_COMP_TYPE);
    descriptor_finalize(pool, how);

    Descriptor it = descriptor_create(pool, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_MATMUL_DESC, how);
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_MATMUL_ADESC, a);
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_MATMUL_BDESC, b);
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_MATMUL_CDESC, result);
    draft_add(draft, it);
    return result;
}

static Descriptor add_up(Draft *draft, Descriptor x, Descriptor result)
{
    Pool *pool = &draft->pool;
    Descriptor how = descriptor_create(pool, CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
    draft_set_fp32(draft, how, CUDNN_ATTR_REDUCTION_COMP_TYPE);
    descriptor_set(pool, how, CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 1,
                   &(cudnnReduceTensorOp_t){CUDNN_REDUCE_TENSOR_ADD});
    descriptor_finalize(pool, how);

    Descriptor it = descriptor_create(pool, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_REDUCTION_DESC, how);
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x);
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result);
    draft_add(draft, it);
    return result;
}

static Descriptor view_as(Draft *draft, Descriptor x, Extent extent)
{
    Pool *pool = &draft->pool;
    Descriptor result = draft_virtual(draft, extent);
    Descriptor it = descriptor_create(pool, CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR);
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x);
    descriptor_link(pool, it, CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result);
    draft_add(draft, it);
    return result;
}

/* sum(P dP), as the product of y and its gradient. The 1 is what dropout would scale it by. */
static Descriptor find_expected(const Sdpa *sdpa, Draft *draft, Descriptor dy)
{
    Descriptor y = draft_tensor(draft, SLOT_Y, extent_of_result(sdpa));
    Descriptor x = draft_virtual(draft, per_query(sdpa, sdpa->attention.size));
    draft_pointwise(draft, CUDNN_POINTWISE_MUL, dy, y, x);
    x = add_up(draft, x, draft_virtual(draft, per_query(sdpa, 1)));
    Descriptor one = draft_scalar(draft, SLOT_ONE, 1);
    return draft_pointwise(draft, CUDNN_POINTWISE_MUL, x, one,
                           draft_tensor(draft, SLOT_EXPECTED, per_query(sdpa, 1)));
}

static void describe_gradient(const Sdpa *sdpa, Draft *draft)
{
    Extent queries = extent_of_role(sdpa, QUERIES), keys = extent_of_role(sdpa, KEYS);
    Extent values = extent_of_role(sdpa, VALUES);
    Extent scores = per_query(sdpa, sdpa->attention.rows[KEYS].count);
    Descriptor q = draft_tensor(draft, SLOT_Q, queries);
    Descriptor kt = draft_tensor(draft, SLOT_K, transposed(sdpa, keys));
    Descriptor vt = draft_tensor(draft, SLOT_V, transposed(sdpa, values));
    Descriptor dy = draft_tensor(draft, SLOT_DY, extent_of_result(sdpa));
    Descriptor log_totals = draft_tensor(draft, SLOT_LOG_TOTALS, per_query(sdpa, 1));
    Descriptor scale = draft_scalar(draft, SLOT_SCALE, attention_scale(&sdpa->attention));
    Descriptor expected = find_expected(sdpa, draft, dy);

    Descriptor p = multiply_matrices(draft, q, kt, draft_virtual(draft, scores));
    p = draft_pointwise(draft, CUDNN_POINTWISE_MUL, p, scale, draft_virtual(draft, scores));
    p = draft_pointwise(draft, CUDNN_POINTWISE_SUB, p, log_totals, draft_virtual(draft, scores));
    p = draft_pointwise(draft, CUDNN_POINTWISE_EXP, p, NULL, draft_virtual(draft, scores));
    Descriptor pt = view_as(draft, p, transposed(sdpa, scores));
    multiply_matrices(draft, pt, dy, draft_tensor(draft, SLOT_DV, values));

    Descriptor ds = multiply_matrices(draft, dy, vt, draft_virtual(draft, scores));
    ds = draft_pointwise(draft, CUDNN_POINTWISE_SUB, ds, expected, draft_virtual(draft, scores));
    ds = draft_pointwise(draft, CUDNN_POINTWISE_MUL, ds, p, draft_virtual(draft, scores));
    ds = draft_pointwise(draft, CUDNN_POINTWISE_MUL, ds, scale, draft_virtual(draft, scores));
    Descriptor dst = view_as(draft, ds, transposed(sdpa, scores));
    multiply_matrices(draft, dst, q, draft_tensor(draft, SLOT_DK, keys));

    Descriptor k = view_as(draft, kt, keys);
    multiply_matrices(draft, ds, k, draft_tensor(draft, SLOT_DQ, queries));
}

void sdpa_describe(const Sdpa *sdpa, Draft *draft)
{
    if (sdpa->is_gradient)
        describe_gradient(sdpa, draft);
    else
        describe_forward(sdpa, draft);
}
