#include "tests/cuda/tensors.h"

#include "base/memory.h"
#include "tests/cuda/runtime.h"
#include "tests/cuda/shim.h"

size_t strided_count(const Strided *tensor)
{
    return tensor->sizes[0] * tensor->sizes[1] * tensor->sizes[2] * tensor->sizes[3];
}

static size_t count_bytes(const Strided *tensor)
{
    size_t last = 0;
    for (int axis = 0; axis < AXES; axis++)
        last += (tensor->sizes[axis] - 1) * tensor->strides[axis];
    return strided_count(tensor) > 0 ? (last + 1) * element_size(tensor->type) : 0;
}

void strided_check(const Strided *tensor, size_t alignment, const char *name)
{
    if (strided_count(tensor) == 0)
        return;
    if ((uintptr_t)tensor->data % alignment != 0)
        shim_abort("%s is not aligned to %zu bytes", name, alignment);
    if (!lies_on_card(tensor->data, count_bytes(tensor)))
        shim_abort("%s reaches outside this card's allocation", name);
}

bool strided_overlap(const Strided *a, const Strided *b)
{
    uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
    return strided_count(a) > 0 && strided_count(b) > 0 && first < second + count_bytes(b) &&
           second < first + count_bytes(a);
}

/* Of a run along the last axis. */
static size_t row_offset(const Strided *tensor, size_t row)
{
    size_t offset = 0;
    for (int axis = AXES - 2; axis >= 0; row /= tensor->sizes[axis--])
        offset += row % tensor->sizes[axis] * tensor->strides[axis];
    return offset;
}

static float read_element(const void *data, ElementType type, size_t offset)
{
    if (type == TYPE_FLOAT)
        return ((const float *)data)[offset];
    uint16_t bits = ((const uint16_t *)data)[offset];
    return type == TYPE_BF16 ? __uint_as_float((uint32_t)bits << 16) : float_from_fp16(bits);
}

static void write_element(void *data, ElementType type, size_t offset, float value)
{
    if (type == TYPE_FLOAT)
        ((float *)data)[offset] = value;
    else
        ((uint16_t *)data)[offset] = (type == TYPE_BF16 ? bf16_from_float : fp16_from_float)(value);
}

float *strided_read(const Strided *tensor)
{
    const void *data = ON_CARD(tensor->data);
    size_t length = tensor->sizes[AXES - 1], step = tensor->strides[AXES - 1];
    float *values = xcalloc(strided_count(tensor), sizeof *values);
    for (size_t row = 0; row < strided_count(tensor) / length; row++) {
        size_t start = row_offset(tensor, row);
        for (size_t i = 0; i < length; i++)
            values[row * length + i] = read_element(data, tensor->type, start + i * step);
    }
    return values;
}

void strided_write(const Strided *tensor, const float *values)
{
    void *data = ON_CARD(tensor->data);
    size_t length = tensor->sizes[AXES - 1], step = tensor->strides[AXES - 1];
    for (size_t row = 0; row < strided_count(tensor) / length; row++) {
        size_t start = row_offset(tensor, row);
        for (size_t i = 0; i < length; i++)
            write_element(data, tensor->type, start + i * step, values[row * length + i]);
    }
}

Strided strided_bytes(void *data, size_t size)
{
    return (Strided){data, TYPE_BYTE, {1, 1, 1, size}, {0, 0, 0, 1}};
}

void strided_spoil(const Strided *bytes)
{
    if (strided_count(bytes) > 0)
        memset(ON_CARD(bytes->data), 0xff, strided_count(bytes));
}

bool told_to_refuse(const char *what)
{
    const char *list = getenv("STAND_IN_REFUSE");
    return list && strstr(list, what);
}
