#include "engine/cpu/isa.h"

#include <stdlib.h>
#include <strings.h>

extern const fn_cpu_kernels fn_kernels_avx512, fn_kernels_avx2, fn_kernels_portable;

#ifdef FN_BUILT_avx512
static bool has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx2") &&
           __builtin_cpu_supports("fma");
}
#endif
#ifdef FN_BUILT_avx2
static bool has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#endif
#ifdef FN_BUILT_portable
static bool always(void) {
    return true;
}
#endif

static const fn_isa ISAS[] = {
#ifdef FN_BUILT_avx512
    {"avx512", &fn_kernels_avx512, has_avx512},
#endif
#ifdef FN_BUILT_avx2
    {"avx2", &fn_kernels_avx2, has_avx2},
#endif
#ifdef FN_BUILT_portable
    {"portable", &fn_kernels_portable, always},
#endif
};

int fn_isa_choose(fn_error *error) {
    const char *forced = getenv("FREDNET_ISA");
    for (int i = 0; i < FN_COUNT(ISAS); i++)
        if (ISAS[i].is_supported() && (!forced || !*forced || !strcasecmp(forced, ISAS[i].name)))
            return i;
    fn_error_set(error, "FREDNET_ISA=%s: this processor lacks it, or it is none of avx512, avx2 and portable",
                 forced ? forced : "");
    return -1;
}

const fn_isa *fn_isa_at(int index) {
    return &ISAS[index];
}
