/* cuDNN's graph API has one kind of object: a descriptor, which is created, given attributes and
 * finalized. A pool owns a set of them and remembers its first failure, after which it does
 * nothing. So a graph is written straight down, and checked once at the end. */
#pragma once

#include <cudnn_graph.h>
#include <stdbool.h>

typedef cudnnBackendDescriptor_t Descriptor;

typedef struct {
    Descriptor *descriptors;
    size_t count;
    cudnnStatus_t status;
} Pool;

static inline bool pool_is_sound(const Pool *pool)
{
    return pool->status == CUDNN_STATUS_SUCCESS;
}

void pool_free(Pool *pool);

Descriptor descriptor_create(Pool *pool, cudnnBackendDescriptorType_t type);
Descriptor descriptor_finalize(Pool *pool, Descriptor descriptor); /* returns it */

void descriptor_set(Pool *pool, Descriptor descriptor, cudnnBackendAttributeName_t name,
                    cudnnBackendAttributeType_t type, int64_t count, const void *values);
void descriptor_link(Pool *pool, Descriptor descriptor, cudnnBackendAttributeName_t name,
                     Descriptor other);

/* Returns how many values it wrote or, with no room, how many there are. */
int64_t descriptor_get(Pool *pool, Descriptor descriptor, cudnnBackendAttributeName_t name,
                       cudnnBackendAttributeType_t type, int64_t room, void *values);
