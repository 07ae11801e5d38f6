/* Which kernel sets there are, and which of them this processor can run. */
#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "inference/cpu/cpu.h"
#include "inference/cpu/onednn.h"

extern const KernelSet kernel_set_portable, kernel_set_avx2, kernel_set_avx512,
    kernel_set_avx512bf16, vnni_kernel_set_avx2, vnni_kernel_set_avx512;

#ifdef __x86_64__
/* Older compilers' __builtin_cpu_supports() does not know it. */
static bool has_avx_vnni(void)
{
    unsigned features = 0, ignored;
    __get_cpuid_count(7, 1, &features, &ignored, &ignored, &ignored);
    return features & bit_AVXVNNI;
}
#endif

size_t cpu_levels(CpuLevel levels[MAX_CPU_LEVELS])
{
    size_t count = 0;
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    bool vnni = avx512 && __builtin_cpu_supports("avx512vnni");
    bool bf16 = vnni && __builtin_cpu_supports("avx512bf16");
    levels[count++] = (CpuLevel){&kernel_set_avx512bf16, bf16 ? NULL : "AVX-512 BF16"};
    levels[count++] = (CpuLevel){&vnni_kernel_set_avx512, vnni ? NULL : "AVX-512 VNNI"};
    levels[count++] = (CpuLevel){&kernel_set_avx512, avx512 ? NULL : "AVX-512"};
    levels[count++] = (CpuLevel){&vnni_kernel_set_avx2, avx2 && has_avx_vnni() ? NULL : "AVX-VNNI"};
    levels[count++] = (CpuLevel){&kernel_set_avx2, avx2 ? NULL : "AVX2 with FMA"};
#endif
    levels[count++] = (CpuLevel){&kernel_set_portable, NULL};
    return count;
}

const KernelSet *cpu_choose_kernels(Error *error)
{
    const char *wanted = getenv("POLYPD_KERNELS");
    bool any = !wanted || !*wanted;
    CpuLevel levels[MAX_CPU_LEVELS];
    for (size_t i = 0, count = cpu_levels(levels); i < count; i++) {
        const KernelSet *kernels = levels[i].kernels;
        if (levels[i].missing || (!any && strcmp(wanted, kernels->name) != 0))
            continue;
        if (strncmp(kernels->name, "avx2", strlen("avx2")) == 0)
            onednn_limit_to_avx2();
        return kernels;
    }
    error_set(error, ERROR_USAGE,
              "POLYPD_KERNELS: '%s' names no kernels that this processor runs; without it, "
              "`polypd doctor` lists them",
              wanted);
    return NULL;
}
