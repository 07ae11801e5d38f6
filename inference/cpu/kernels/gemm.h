/* The matrix product under every dense convolution: C = A B.
 *
 * A is read where it lies, one broadcast at a time, so it may be row- or column-major. B is packed
 * into panels, each PANEL columns wide and stored row after row. A tile of C, TILE_ROWS by one
 * panel, stays in registers for the whole sum.
 *
 * For bf16, both are first folded in half along the sum: word k holds term k and term k + words.
 * The same loop then runs over half as many words, with another instruction. For int8 they are
 * folded in four, and two more words follow. A row of A is start + step * levels, and ends in its
 * step and its start; a column of B is step * levels, and ends in its step and its total. */
#pragma once

#include "inference/cpu/kernels/vector.h"

#define gemm AT_LEVEL(gemm)
#define gemm_pack AT_LEVEL(gemm_pack)
#define gemm_quantize_row AT_LEVEL(gemm_quantize_row)
#define gemm_quantize_columns AT_LEVEL(gemm_quantize_columns)
#define gemm_fold_left AT_LEVEL(gemm_fold_left)
#define gemm_fold_bf16 AT_LEVEL(gemm_fold_bf16)

enum {
    TILE_ROWS = LANES == 16 ? 8 : 6, /* with two vectors a row: 16 of 32 registers, or 12 of 16 */
    PANEL = 2 * LANES,
};

typedef enum {
    TERMS_FP32,
    TERMS_BF16,
    TERMS_INT8,
    TERMS_VNNI, /* int8, on a processor that has the instruction */
} Terms;

SPECIALIZED Terms terms_of(const Node *node)
{
    return node->int8 ? TERMS_INT8 : node->bf16 ? TERMS_BF16 : TERMS_FP32;
}

SPECIALIZED bool are_int8(Terms terms)
{
    return terms >= TERMS_INT8;
}

SPECIALIZED size_t count_words(size_t depth, Terms terms)
{
    return are_int8(terms) ? depth / 4 : terms == TERMS_BF16 ? divide_up(depth, 2) : depth;
}

/* The floats that a packed column takes. */
SPECIALIZED size_t packed_depth(size_t depth, Terms terms)
{
    return count_words(depth, terms) + (are_int8(terms) ? 2 : 0);
}

typedef struct {
    const float *values;
    size_t row_stride, column_stride;
} Matrix;

SPECIALIZED Matrix transposed(Matrix matrix)
{
    return (Matrix){matrix.values, matrix.column_stride, matrix.row_stride};
}

typedef struct {
    Matrix a;
    const float *panels; /* of B, starting with the one at columns.begin */
    size_t rows, depth;  /* A's size, before any folding */
    Span columns;        /* the part of C to compute; starts at a multiple of PANEL */
    Terms terms;

    const float *bias; /* by column, or NULL */
    Sink c;
    size_t c_stride;
    bool gelu; /* of what the sink is left with */
} Gemm;

void gemm(const Gemm *product);

/* Packs those columns of B, which for int8 must be row-major. */
void gemm_pack(float *panels, Matrix b, size_t depth, Span columns, Terms terms);

/* quantize.c. A row of A, and up to a vector of a panel's columns. */
void gemm_quantize_row(float *to, const float *from, size_t depth);
void gemm_quantize_columns(float *panel, Matrix b, size_t depth, size_t width);

/* Folds `depth` terms of `width` values each. `to` may be `from`. */
void gemm_fold_bf16(float *to, const float *from, size_t depth, size_t width);

/* A, folded into memory that has room for as many values, and for a vector more in each row. */
Matrix gemm_fold_left(float *to, Matrix a, size_t rows, size_t depth);

/* As share_of(), but cut only at multiples of the unit. */
SPECIALIZED Span share_in_units(size_t total, size_t unit, size_t count, size_t index)
{
    Span units = share_of(divide_up(total, unit), count, index);
    return (Span){units.begin * unit, min_size(units.end * unit, total)};
}

/* The columns of the `index`th of `count` groups of whole panels. */
SPECIALIZED Span panel_group(size_t columns, size_t count, size_t index)
{
    return share_in_units(columns, PANEL, count, index);
}
