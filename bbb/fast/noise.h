/* Random numbers as a pure function of (seed, position, draw), so that no thread count can change them. */
#pragma once
#include "maths.h"

#ifndef BLOCK
#define BLOCK 256 /* numbers made at a time */
#endif

typedef struct { uint32_t first, second; } Bits;

/* Threefry-2x32 with 13 rounds (Salmon et al., 2011), the fewest with which it passes BigCrush. */
INLINE Bits threefry(uint64_t seed, uint32_t a, uint32_t b) {
    const int rotation[8] = {13, 15, 26, 6, 17, 29, 16, 24};
    const uint32_t low = (uint32_t)seed, high = (uint32_t)(seed >> 32), key[3] = {low, high, low ^ high ^ 0x1BD11BDA};
    a += key[0], b += key[1];
#pragma GCC unroll 13
    for (int round = 0; round < 13; round++) {
        a += b;
        b = (b << rotation[round % 8] | b >> (32 - rotation[round % 8])) ^ a;
        if (round % 4 == 3) {
            int n = round / 4 + 1;
            a += key[n % 3], b += key[(n + 1) % 3] + n;
        }
    }
    return (Bits){a, b};
}

INLINE void random_bits(uint64_t seed, uint32_t block, uint32_t draw, uint32_t *restrict bits) {
    for (int i = 0; i < BLOCK / 2; i++) {
        Bits pair = threefry(seed, block * (BLOCK / 2) + i, draw);
        bits[i] = pair.first, bits[i + BLOCK / 2] = pair.second;
    }
}

/* Box-Muller: radius sqrt(-2 log u), at a uniform angle. With 31 bits in u the tails reach 6.6 standard deviations. */
INLINE void random_normals(uint64_t seed, uint32_t block, uint32_t draw, float *restrict normals) {
    uint32_t bits[BLOCK];
    random_bits(seed, block, draw, bits);
    for (int i = 0; i < BLOCK / 2; i++) {
        uint32_t u = to_bits((float)(int32_t)(bits[i] >> 1) + 0.5f); /* 2^31 u = 2^exponent (1 + fraction) */
        float fraction = from_bits((u & 0x7FFFFF) | 0x3F800000) - 1, exponent = (float)((int32_t)(u >> 23) - 127);
        float radius = sqrtf(2 * fabsf((31 - exponent) * 0.693147181f - fraction * log1p_ratio(fraction)));

        uint32_t turn = bits[i + BLOCK / 2]; /* its high bits pick an angle in the right half plane; bit 0 mirrors it */
        float t = (float)(int32_t)(turn | 1) * 0x1p-31f, t2 = t * t;
        float sine = t * (1.57079632f + t2 * (-0.64596376f + t2 * (0.0796899183f + t2 * (-0.00467414384f + t2 * 0.000151671704f))));
        float cosine = 0.999999953f + t2 * (-1.2336982f + t2 * (0.253650674f + t2 * (-0.0208105152f + t2 * 0.000858134467f)));
        normals[i] = radius * sine;
        normals[i + BLOCK / 2] = radius * from_bits(to_bits(cosine) ^ turn << 31);
    }
}
