/* Elementary functions without branches or library calls, so that loops over them vectorise.
   Each polynomial is a minimax fit, good to 2e-7 on its interval, and grouped so that its terms do not wait in line. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, n) _Pragma("omp simd") for (int i = 0; i < (n); i++) /* iterations are independent */

INLINE float from_bits(uint32_t bits) { float x; memcpy(&x, &bits, sizeof x); return x; }
INLINE uint32_t to_bits(float x) { uint32_t bits; memcpy(&bits, &x, sizeof x); return bits; }
INLINE float at_least(float x, float low) { return low > x ? low : x; } /* it keeps a NaN */
INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

/* x within [-limit, limit]. Floats of one sign are ordered as their bits are, and integers compare faster. */
INLINE float clamp(float x, float limit) {
    uint32_t size = to_bits(x) & 0x7FFFFFFF, most = to_bits(limit);
    return from_bits((size < most ? size : most) | (to_bits(x) & 0x80000000));
}

/* e^x = 2^n 2^r with |r| <= 1/2, for |x| <= 87. */
INLINE float exponential(float x) {
    const float log2e = 1.44269504f, shift = 12582912; /* adding shift rounds, and leaves n in the low bits */
    float shifted = x * log2e + shift, r = x * log2e - (shifted - shift), r2 = r * r;
    float power = (1 + 0.693146978f * r) + r2 * ((0.240222421f + 0.0555073374f * r) + r2 * (0.00967151265f + 0.00132647271f * r));
    return from_bits(to_bits(power) + (to_bits(shifted) << 23));
}

/* log(1 + x) / x for x in [0, 1], by way of log(1 + x) = 2 artanh(s) with s = x / (2 + x). */
INLINE float log1p_ratio(float x) {
    float inverse = 1 / (2 + x), s = x * inverse, s2 = s * s;
    return inverse * ((1.99999967f + 0.666760029f * s2) + s2 * s2 * (0.395894613f + 0.342260501f * s2));
}

/* Denormals slow arithmetic a hundredfold, and geometric KL shares and the prior's spike both make them.
   The setting belongs to the thread, and is put back afterwards. ARM has no such penalty. */
#ifdef __SSE__
INLINE unsigned flush_denormals(void) {
    unsigned before = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(before | 0x8040);
    return before;
}
INLINE void restore_denormals(unsigned before) { __builtin_ia32_ldmxcsr(before); }
#else
INLINE unsigned flush_denormals(void) { return 0; }
INLINE void restore_denormals(unsigned before) { (void)before; }
#endif
