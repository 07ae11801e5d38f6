/* Lets a C compiler build the shipped kernels for the host. It is included before every file of the
 * stand-in build, and gives device.cuh what it would otherwise take from CUDA. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    void (*run)(const void *arguments); /* as one thread */
    size_t arguments_size;
    const char *name;
} HostKernel;

#define DECLARE_KERNEL(name, Arguments) \
    typedef Arguments name##_arguments; \
    extern const HostKernel name

#define KERNEL(name)                                                       \
    static inline void name##_body(const name##_arguments args);           \
    static void name##_run(const void *arguments)                          \
    {                                                                      \
        name##_body(*(const name##_arguments *)arguments);                 \
    }                                                                      \
    const HostKernel name = {name##_run, sizeof(name##_arguments), #name}; \
    static inline void name##_body(const name##_arguments args)

#define ROOMY_KERNEL(name, blocks) KERNEL(name)
#define DEVICE static inline
#define UNROLLED
#define SHARED(Type, name, count) Type *name = shim_shared(#name, (count) * sizeof(Type))
#define ON_CARD(pointer) ((__typeof__(pointer))shim_on_card(pointer))

/* Runs every thread of every block. One kernel runs at a time. */
void shim_launch(const HostKernel *kernel, unsigned blocks, unsigned threads,
                 const void *arguments);

/* Reports a broken rule of CUDA's, and ends the process. */
_Noreturn void shim_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef struct {
    unsigned x;
} ShimIndex;

extern ShimIndex threadIdx, blockIdx;

/* The block's array of that name, which starts as NaN. */
void *shim_shared(const char *name, size_t size);

/* An address on the card is one of the host's with this mark, so the host cannot follow it. */
#define CARD_MARK ((uintptr_t)0xcda0 << 48)

static inline void *shim_on_card(const void *pointer)
{
    if (((uintptr_t)pointer >> 48) != CARD_MARK >> 48)
        shim_abort("%p is no address on the card", pointer);
    return (char *)((uintptr_t)pointer ^ CARD_MARK); /* NOLINT(performance-no-int-to-ptr) */
}

/* NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names. */
void __syncthreads(void);
float __shfl_xor_sync(unsigned lanes, float value, int distance);

static inline float __uint_as_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static inline float rsqrtf(float x)
{
    return 1 / sqrtf(x);
}

static inline uint16_t bf16_from_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

uint16_t fp16_from_float(float value);
float float_from_fp16(uint16_t bits);
