/* Random numbers as a pure function of (seed, position, draw), so that no thread count can change them. */
#pragma once
#include "maths.h"

#define BLOCK 128 /* numbers made at a time */

INLINE uint32_t rotate(uint32_t x, int by) { return x << by | x >> (32 - by); }

/* Threefry-4x32 (Salmon et al., 2011), with 12 rounds: the fewest with which it passes BigCrush. */
INLINE void random_bits(uint64_t seed, uint32_t block, uint32_t draw, uint32_t *restrict bits) {
    const int by[8][2] = {{10, 26}, {11, 21}, {13, 27}, {23, 5}, {6, 20}, {17, 11}, {25, 10}, {18, 20}};
    const uint32_t low = (uint32_t)seed, high = (uint32_t)(seed >> 32), key[5] = {low, high, 0, 0, low ^ high ^ 0x1BD11BDA};
    for (int i = 0; i < BLOCK / 4; i++) {
        uint32_t a = i + key[0], b = block + key[1], c = draw + key[2], d = key[3];
#pragma GCC unroll 12
        for (int round = 0; round < 12; round++) {
            a += b, c += d;
            uint32_t mixed = rotate(b, by[round % 8][0]) ^ a;
            b = rotate(d, by[round % 8][1]) ^ c, d = mixed; /* b and d change places */
            if (round % 4 == 3) {
                int n = round / 4 + 1;
                a += key[n % 5], b += key[(n + 1) % 5], c += key[(n + 2) % 5], d += key[(n + 3) % 5] + n;
            }
        }
        bits[i] = a, bits[i + BLOCK / 4] = b, bits[i + BLOCK / 2] = c, bits[i + 3 * BLOCK / 4] = d;
    }
}

/* Box-Muller: radius sqrt(-2 log u), at a uniform angle. With 31 bits in u the tails reach 6.6 standard deviations. */
INLINE void random_normals(uint64_t seed, uint32_t block, uint32_t draw, float *restrict normals) {
    uint32_t bits[BLOCK];
    random_bits(seed, block, draw, bits);
    EACH(i, BLOCK / 2) {
        uint32_t u = to_bits((float)(int32_t)(bits[i] >> 1) + 0.5f); /* 2^31 u = 2^exponent (1 + fraction) */
        float fraction = from_bits((u & 0x7FFFFF) | 0x3F800000) - 1, exponent = (float)(31 + 127 - (int32_t)(u >> 23));
        normals[i] = 2 * fabsf(exponent * 0.693147181f - fraction * log1p_ratio(fraction));
    }
    EACH(i, BLOCK / 2) {
        uint32_t turn = bits[i + BLOCK / 2]; /* its high bits pick an angle in the right half plane; bit 0 mirrors it */
        float radius = sqrtf(normals[i]), t = (float)(int32_t)(turn | 1) * 0x1p-31f, t2 = t * t;
        float sine = 1.57079632f + t2 * (-0.64596376f + t2 * (0.0796899183f + t2 * (-0.00467414384f + t2 * 1.51671704e-4f)));
        float cosine = 0.999999953f + t2 * (-1.2336982f + t2 * (0.253650674f + t2 * (-0.0208105152f + t2 * 8.58134467e-4f)));
        normals[i] = radius * t * sine;
        normals[i + BLOCK / 2] = radius * from_bits(to_bits(cosine) ^ turn << 31);
    }
}
