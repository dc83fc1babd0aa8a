/* The matrix product that skips zeros. Most pixels of a digit are zero, and so are most of a trained ReLU's outputs and
   the gradients behind them. An infinite weight goes unnoticed here until it meets an input that is not zero. */
#include <stdlib.h>

#include "matmul.h"

enum { WIDTH = LANES > 4 ? 64 : 32, WORTH_A_LOOK = 10000000 /* multiplications */ };
enum { SAMPLES = 128, FEW = SAMPLES / 4 }; /* with more than a quarter left, the dense product is as fast */

typedef union { Vector vectors[WIDTH / LANES]; float floats[WIDTH]; } Row;
typedef struct { int32_t offset; float value; } Term; /* offset is that of its row in the panel, in bytes */
typedef struct { int32_t starts[SIDE + 1]; Term terms[SIDE * DEPTH]; } Band; /* SIDE rows, their zeros left out */

static int nonzeros_in_sample(int64_t rows, int64_t columns, Matrix a) {
    int count = 0;
    for (int64_t s = 0; s < SAMPLES; s++) count += *starting_at(a, s * 7919 % rows, s * columns / SAMPLES).data != 0;
    return count;
}

static void gather(Band *restrict band, Matrix a, int height, int depth) {
    float rows[SIDE * DEPTH] __attribute__((aligned(64)));
    copy(height, depth, a, rows, DEPTH, 0);
    int count = band->starts[0] = 0;
    for (int r = 0; r < height; r++) {
        const float *row = rows + r * DEPTH;
#pragma GCC unroll 8
        for (int p = 0; p < depth; p++) {
            band->terms[count] = (Term){p * sizeof(Row), row[p]};
            count += to_bits(row[p]) << 1 != 0; /* no branch to mispredict */
        }
        band->starts[r + 1] = count;
    }
}

INLINE void combine(Row *restrict out, const Band *band, int r, const Row *panel) {
    Vector sums[WIDTH / LANES] = {0};
    for (const Term *term = band->terms + band->starts[r]; term < band->terms + band->starts[r + 1]; term++) {
        const Row *row = (const Row *)((const char *)panel + term->offset);
#pragma GCC unroll 8
        for (int j = 0; j < WIDTH / LANES; j++) sums[j] += term->value * row->vectors[j];
    }
#pragma GCC unroll 8
    for (int j = 0; j < WIDTH / LANES; j++) out->vectors[j] = sums[j];
}

/* Ask the cache for one of several parts of a matrix. Asking for all at once would stall the arithmetic. */
INLINE void fetch_part(Matrix a, int rows, int columns, int64_t part, int64_t parts) {
    int64_t lines = a.column == 1 ? rows : columns, length = a.column == 1 ? columns : rows;
    int64_t stride = a.column == 1 ? a.row : a.column;
    for (int64_t i = part * lines / parts; i < (part + 1) * lines / parts; i++)
        for (int j = 0; j < length; j += SIDE) __builtin_prefetch(a.data + i * stride + j, 0, 2);
}

/* c = a b for a sparse a, or with flip its transpose. */
static int multiply(int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c, int flip, int32_t threads) {
    Band *bands = malloc((m + SIDE - 1) / SIDE * sizeof(Band));
    if (!bands) return 0;
    Matrix out = flip ? (Matrix){c, 1, m} : (Matrix){c, n, 1};
#pragma omp parallel num_threads(threads)
    {
        unsigned before = flush_denormals();
        Row panel[DEPTH], block[SIDE];
        Matrix sums = {block->floats, WIDTH, 1};
        for (int64_t p = 0; p < k; p += DEPTH) {
            int depth = (int)smaller(DEPTH, k - p);
#pragma omp for schedule(static)
            for (int64_t i = 0; i < m; i += SIDE)
                gather(bands + i / SIDE, starting_at(a, i, p), smaller(SIDE, m - i), depth);
#pragma omp for schedule(static)
            for (int64_t j = 0; j < n; j += WIDTH) {
                int columns = (int)smaller(WIDTH, n - j);
                if (columns < WIDTH) memset(panel, 0, depth * sizeof(Row));
                copy(depth, columns, starting_at(b, p, j), panel->floats, WIDTH, 0);
                for (int64_t i = 0; i < m; i += SIDE) {
                    int height = (int)smaller(SIDE, m - i);
                    for (int r = 0; r < height; r++) {
                        fetch_part(starting_at(b, p, j + WIDTH), depth, WIDTH, i + r, m); /* the next panel */
                        fetch_part(starting_at(out, i + SIDE, j), SIDE, WIDTH, r, SIDE);  /* where the next block goes */
                        combine(block + r, bands + i / SIDE, r, panel);
                    }
                    if (flip) copy(columns, height, transposed(sums), c + j * m + i, m, p > 0);
                    else copy(height, columns, sums, c + i * n + j, n, p > 0);
                }
            }
        }
        restore_denormals(before);
    }
    free(bands);
    return 1;
}

int sparse_matmul(int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c, int32_t threads) {
    if (m * n * k < WORTH_A_LOOK) return 0;
    int in_a = nonzeros_in_sample(m, k, a), in_b = nonzeros_in_sample(k, n, b);
    if (smaller(in_a, in_b) > FEW) return 0;
    if (in_a <= in_b) return multiply(m, n, k, a, b, c, 0, threads);
    return multiply(n, m, k, transposed(b), transposed(a), c, 1, threads);
}
