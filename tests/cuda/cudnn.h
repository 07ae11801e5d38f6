/* A stand-in for cuDNN's graph API. A descriptor is a list of attributes, and all that is computed
 * follows from those and the variant pack, so a wrong stride or binding gives wrong numbers. */
#pragma once

#include <cudnn_graph.h>

#include "tests/cuda/tensors.h"

typedef struct {
    cudnnBackendAttributeName_t name;
    int64_t count;
    void *values;
} Attribute;

typedef struct {
    cudnnBackendDescriptorType_t kind;
    Attribute *attributes;
    size_t count;
    bool finalized;
} Record;

/* NULL if it was never set. */
const Attribute *record_find(const Record *record, cudnnBackendAttributeName_t name);

/* Ends the process if it was never set. */
const void *record_values(const Record *record, cudnnBackendAttributeName_t name);

#define VALUE(Type, record, name) (*(Type const *)record_values(record, CUDNN_ATTR_##name))
#define LINKED(record, name) VALUE(const Record *, record, name)

/* cudnn_operands.c */

enum {
    TENSOR_CORE_ALIGNMENT = 16
};

typedef struct {
    Strided view; /* with the axes as they are listed */
    int64_t id, alignment;
    bool is_virtual, by_value;
    float value; /* once it is bound */
} Operand;

Operand operand_read(const Record *operation, cudnnBackendAttributeName_t name);
void operand_bind(Operand *operand, const Record *pack);
Strided workspace_bind(const Record *pack, size_t size);

/* cudnn_attention.c. The real library judges these graphs, in plan_engines. */

bool graph_is_attention(const Record *graph);
void attention_enqueue(const Record *graph, const Record *pack, size_t workspace,
                       cudaStream_t stream);

/* cudnn_graphs.c, for the others */

typedef enum {
    GRAPH_MALFORMED,
    GRAPH_UNSUPPORTED, /* or only by engines that are compiled at run time */
    GRAPH_PLAIN,
    GRAPH_FUSED,
} Verdict;

Verdict graph_judge(const Record *graph);
bool graph_is_fp32(const Record *graph);
void graph_enqueue(const Record *graph, const Record *pack, size_t workspace, cudaStream_t stream);
