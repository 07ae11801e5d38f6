/* Runs a graph as it was written: no pass, no shared memory, each op by its scalar reference. This
 * is the standard that compiled plans are held to. */
#pragma once

#include "inference/graph/graph.h"

typedef struct {
    Graph *graph;
    float **values; /* by node index */
} Interpreter;

/* Takes the graph, and fills its inputs with zeros. */
Interpreter interpreter_create(Graph *graph);
void interpreter_free(Interpreter *interpreter);

float *interpreter_values(const Interpreter *interpreter, const char *name);

/* Writes to state are computed, but not carried out. */
void interpreter_run(const Interpreter *interpreter);

/* The largest difference, as a share of the largest expected value. NaN anywhere gives infinity. */
double relative_error(const float *actual, const float *expected, size_t count);
