/* Elementary functions without branches or library calls, so that loops over them vectorise.
   Each polynomial is a Chebyshev fit, good to float32's rounding on its interval. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, n) _Pragma("omp simd") for (int i = 0; i < (n); i++) /* iterations are independent */

INLINE float from_bits(uint32_t bits) { float x; memcpy(&x, &bits, sizeof x); return x; }
INLINE uint32_t to_bits(float x) { uint32_t bits; memcpy(&bits, &x, sizeof x); return bits; }
INLINE float at_least(float x, float low) { return low > x ? low : x; } /* both keep a NaN */
INLINE float at_most(float x, float high) { return high < x ? high : x; }
INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

/* e^x = 2^n e^r with |r| <= ln(2) / 2, for |x| <= 87. */
INLINE float exponential(float x) {
    const float shift = 12582912.0f + 127; /* adding it rounds to a whole number, and leaves n + 127 in the low bits */
    float shifted = x * 1.44269504f + shift, n = shifted - shift;
    float r = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln 2 in two parts, the first exact */
    return from_bits(to_bits(shifted) << 23) * (1 + r * (1.00000001f + r * (0.500000001f + r * (0.166665053f + r * (0.041666465f + r * (
           0.00836914849f + r * 0.0013933641f))))));
}

/* log(1 + x) / x, for x in [0, 1]. */
INLINE float log1p_ratio(float x) {
    return 0.999999966f + x * (-0.49999445f + x * (0.333181217f + x * (-0.24835399f + x * (
           0.190768807f + x * (-0.136022476f + x * (0.0775160866f + x * (-0.0290740646f + x * 0.00512610212f)))))));
}

INLINE float softplus(float rho) {
    float e = exponential(at_least(-fabsf(rho), -87));
    return at_least(rho, 0) + e * log1p_ratio(e);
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
