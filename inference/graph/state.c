#include "inference/graph/state.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"

Tensor *state_find(const State *state, const char *name)
{
    for (size_t i = 0; i < state->count; i++) {
        if (strcmp(state->tensors[i]->name, name) == 0)
            return state->tensors[i];
    }
    return NULL;
}

Tensor *state_reserve(State *state, const char *name, Shape shape, TensorRole role)
{
    assert(!state_find(state, name));
    Tensor *tensor = xmalloc(sizeof *tensor);
    *tensor =
        (Tensor){xstrdup(name), shape, role, xmalloc_aligned(shape_size(shape) * sizeof(float))};
    APPEND(state->tensors, state->count) = tensor;
    return tensor;
}

size_t state_bytes(const State *state)
{
    size_t values = 0;
    for (size_t i = 0; i < state->count; i++)
        values += shape_size(state->tensors[i]->shape);
    return values * sizeof(float);
}

Tensor *state_add(State *state, const char *name, Shape shape, TensorRole role)
{
    Tensor *tensor = state_reserve(state, name, shape, role);
    memset(tensor->values, 0, shape_size(shape) * sizeof(float));
    return tensor;
}

void state_free(State *state)
{
    for (size_t i = 0; i < state->count; i++) {
        free(state->tensors[i]->name);
        free(state->tensors[i]->values);
        free(state->tensors[i]);
    }
    free(state->tensors);
    *state = (State){0};
}
