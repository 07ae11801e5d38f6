#include "inference/cuda/libraries/descriptors.h"

#include "base/memory.h"

void pool_free(Pool *pool)
{
    while (pool->count > 0)
        cudnnBackendDestroyDescriptor(pool->descriptors[--pool->count]);
    free(pool->descriptors);
    *pool = (Pool){0};
}

Descriptor descriptor_create(Pool *pool, cudnnBackendDescriptorType_t type)
{
    Descriptor descriptor = NULL;
    if (pool_is_sound(pool))
        pool->status = cudnnBackendCreateDescriptor(type, &descriptor);
    if (pool_is_sound(pool))
        APPEND(pool->descriptors, pool->count) = descriptor;
    return descriptor;
}

Descriptor descriptor_finalize(Pool *pool, Descriptor descriptor)
{
    if (pool_is_sound(pool))
        pool->status = cudnnBackendFinalize(descriptor);
    return descriptor;
}

void descriptor_set(Pool *pool, Descriptor descriptor, cudnnBackendAttributeName_t name,
                    cudnnBackendAttributeType_t type, int64_t count, const void *values)
{
    if (pool_is_sound(pool))
        pool->status = cudnnBackendSetAttribute(descriptor, name, type, count, values);
}

void descriptor_link(Pool *pool, Descriptor descriptor, cudnnBackendAttributeName_t name,
                     Descriptor other)
{
    descriptor_set(pool, descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &other);
}

int64_t descriptor_get(Pool *pool, Descriptor descriptor, cudnnBackendAttributeName_t name,
                       cudnnBackendAttributeType_t type, int64_t room, void *values)
{
    int64_t count = 0;
    if (pool_is_sound(pool))
        pool->status = cudnnBackendGetAttribute(descriptor, name, type, room, &count, values);
    if (!pool_is_sound(pool))
        return 0;
    return room > 0 && count > room ? room : count;
}
