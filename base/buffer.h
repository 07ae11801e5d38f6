/* Bytes: borrowed, or owned and growing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

/* A zeroed Buffer is empty and ready. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Buffer;

/* Returns room for `size` more bytes. The caller adds what it wrote to buffer->size. */
uint8_t *buffer_reserve(Buffer *buffer, size_t size);

void buffer_append(Buffer *buffer, const void *data, size_t size);

/* Leaves a terminator after the text, not counted in the size. */
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

void buffer_free(Buffer *buffer);

/* Valid until the buffer next changes. */
static inline Bytes buffer_bytes(const Buffer *buffer)
{
    return (Bytes){buffer->data, buffer->size};
}
