/* The one table of cases that every op, and every kernel of every back end, answers to. */
#pragma once

#include "inference/ops/ops.h"

enum {
    CASE_INPUTS = 4
};

typedef enum {
    SIGNED,   /* between 0.1 and 1 from zero, on either side */
    POSITIVE, /* from 0.1 to 1 */
    WIDE,     /* up to 30 from zero, where exponentials saturate */
    TIED,     /* whole numbers, so that maxima repeat; too rough for finite differences */
    BYTES,
} Domain;

typedef struct OpCase OpCase;

struct OpCase {
    const char *name;
    Node *(*build)(const OpCase *test, Node *const in[]);
    Shape shapes[CASE_INPUTS]; /* as many as it takes */
    int a, b;                  /* whatever else `build` needs */
    Domain domain;
    Node *(*unary)(Node *x);
    Node *(*binary)(Node *a, Node *b);
    bool writes_state; /* its first input */
};

/* Ends in {0}. */
extern const OpCase op_cases[];
