/* The CPU back end, and its kernel sets: one source, compiled once for each instruction level. */
#pragma once

#include "inference/backend.h"

extern const Backend cpu_backend;

typedef struct {
    const KernelSet *kernels;
    const char *missing; /* what this processor lacks to run them; NULL if nothing */
} CpuLevel;

enum {
    MAX_CPU_LEVELS = 6
};

/* Every level in this build, best first. Returns their number. */
size_t cpu_levels(CpuLevel levels[MAX_CPU_LEVELS]);

/* The best that this processor runs, unless POLYPD_KERNELS names another. */
const KernelSet *cpu_choose_kernels(Error *error);

/* Runs every op's scalar reference: the standard that the others are held to. */
extern const KernelSet cpu_reference_kernels;

/* As node_evaluate(), but by the portable kernels, which are much faster than the references and
 * the same on every processor. */
void cpu_evaluate(const Node *node, Operands in, float *out);
