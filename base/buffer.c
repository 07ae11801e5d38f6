#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

uint8_t *buffer_reserve(Buffer *buffer, size_t size)
{
    if (!buffer->data || size > buffer->capacity - buffer->size) {
        buffer->capacity = max_size(buffer->size + size, buffer->capacity * 2);
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
    }
    return buffer->data + buffer->size;
}

void buffer_append(Buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void buffer_printf(Buffer *buffer, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    vsnprintf((char *)buffer_reserve(buffer, length + 1), length + 1, format, again);
    buffer->size += length;
    va_end(again);
    va_end(arguments);
}

void buffer_free(Buffer *buffer)
{
    free(buffer->data);
    *buffer = (Buffer){0};
}
