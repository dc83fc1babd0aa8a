/* Copies of a matrix, or of its transpose. */
#pragma once
#include "kernel.h"
#include "maths.h"

enum { SIDE = 16, AREA = SIDE * SIDE };

INLINE Matrix transposed(Matrix a) { return (Matrix){a.data, a.column, a.row}; }
INLINE Matrix starting_at(Matrix a, int64_t i, int64_t j) { return (Matrix){a.data + i * a.row + j * a.column, a.row, a.column}; }

/* Cut the pack in half and interleave. That rotates the bits of each position by one, so four transpose a square. */
INLINE void riffle(const float *restrict from, float *restrict to) {
    for (int i = 0; i < AREA / 2; i++) to[2 * i] = from[i], to[2 * i + 1] = from[AREA / 2 + i];
}

INLINE void copy_row(int64_t columns, const float *restrict from, float *restrict to, int add) {
    EACH(j, columns) to[j] = add ? to[j] + from[j] : from[j];
}

/* to[i * stride + j] = from(i, j), or += if add is set. */
INLINE void copy(int64_t rows, int64_t columns, Matrix from, float *restrict to, int64_t stride, int add) {
    if (from.column == 1) {
        for (int64_t i = 0; i < rows; i++) copy_row(columns, from.data + i * from.row, to + i * stride, add);
        return;
    }
    for (int64_t j = 0; j < columns; j += SIDE)
        for (int64_t i = 0; i < rows; i += SIDE) {
            const float *corner = starting_at(from, i, j).data;
            float square[AREA] __attribute__((aligned(64))), other[AREA] __attribute__((aligned(64)));
            if (from.row == 1 && i + SIDE <= rows && j + SIDE <= columns) {
                for (int q = 0; q < SIDE; q++) copy_row(SIDE, corner + q * from.column, square + q * SIDE, 0);
                riffle(square, other), riffle(other, square), riffle(square, other), riffle(other, square);
                for (int p = 0; p < SIDE; p++) copy_row(SIDE, square + p * SIDE, to + (i + p) * stride + j, add);
            } else {
                for (int p = 0; p < smaller(SIDE, rows - i); p++)
                    for (int q = 0; q < smaller(SIDE, columns - j); q++)
                        copy_row(1, corner + p * from.row + q * from.column, to + (i + p) * stride + j + q, add);
            }
        }
}
