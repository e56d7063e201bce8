/* Chooses between the portable kernels and those for AVX2. */
#include "store/tensors/kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum kernels kernels_best(void)
{
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;
    if (__builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C)
        return KERNELS_AVX2;
#endif
    return KERNELS_PORTABLE;
}

cast_fn *kernels_cast(enum kernels kernels __attribute__((unused)), enum conversion conversion)
{
#ifdef __x86_64__
    if (kernels == KERNELS_AVX2 && AVX2_CASTS[conversion])
        return AVX2_CASTS[conversion];
#endif
    return PORTABLE_CASTS[conversion];
}

const struct scalers *kernels_scalers(enum kernels kernels __attribute__((unused)))
{
#ifdef __x86_64__
    if (kernels == KERNELS_AVX2)
        return &AVX2_SCALERS;
#endif
    return &PORTABLE_SCALERS;
}

const struct reducers *kernels_reducers(enum kernels kernels __attribute__((unused)))
{
#ifdef __x86_64__
    if (kernels == KERNELS_AVX2)
        return &AVX2_REDUCERS;
#endif
    return &PORTABLE_REDUCERS;
}
