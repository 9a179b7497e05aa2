#include "engine/cpu/isa.h"

#include <stdlib.h>
#include <strings.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

extern const fn_cpu_kernels fn_kernels_avx512, fn_kernels_avx2, fn_kernels_portable;

enum { AVX2 = 1, AVX_VNNI = 2, AVX512 = 4, AVX512_VNNI = 8, AMD = 16 };

static const fn_isa ISAS[] = {
#ifdef FN_BUILT_avx512
    {"avx512-zen", &fn_kernels_avx512, FN_CROSSED_PAIRS, AVX2 | AVX512 | AVX512_VNNI | AMD},
    {"avx512-vnni", &fn_kernels_avx512, FN_FUSED_PAIRS, AVX2 | AVX512 | AVX512_VNNI},
    {"avx512", &fn_kernels_avx512, FN_PAIRS, AVX2 | AVX512},
#endif
#ifdef FN_BUILT_avx2
    {"avx2-vnni", &fn_kernels_avx2, FN_FUSED_PAIRS, AVX2 | AVX_VNNI},
    {"avx2", &fn_kernels_avx2, FN_PAIRS, AVX2},
#endif
#ifdef FN_BUILT_portable
    {"portable", &fn_kernels_portable, FN_FLOATS, 0},
#endif
};

static int find_features(void) {
#ifdef __x86_64__
    /* Not every compiler has a name for AVX-VNNI. */
    enum { FEATURE_LEAF = 7, AVX_VNNI_BIT = 1 << 4 };
    unsigned a, b, c, d;
    return (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? AVX2 : 0) |
           (__get_cpuid_count(FEATURE_LEAF, 1, &a, &b, &c, &d) && a & AVX_VNNI_BIT ? AVX_VNNI : 0) |
           (__builtin_cpu_supports("avx512bw") ? AVX512 : 0) |
           (__builtin_cpu_supports("avx512vnni") ? AVX512_VNNI : 0) | (__builtin_cpu_is("amd") ? AMD : 0);
#else
    return 0;
#endif
}

int fn_isa_choose(fn_error *error) {
    const char *forced = getenv("FREDNET_ISA");
    const int features = find_features();
    for (int i = 0; i < FN_COUNT(ISAS); i++)
        if (!(ISAS[i].features & ~features) && (!forced || !*forced || !strcasecmp(forced, ISAS[i].name)))
            return i;
    fn_error_set(error,
                 "FREDNET_ISA=%s: this processor lacks it, or it is none of avx512-zen, avx512-vnni, avx512, "
                 "avx2-vnni, "
                 "avx2 and portable",
                 forced ? forced : "");
    return -1;
}

const fn_isa *fn_isa_at(int index) {
    return &ISAS[index];
}
