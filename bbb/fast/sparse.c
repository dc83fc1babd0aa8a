/* The matrix product that skips zeros. Most pixels of a digit are zero, and so are most of a trained ReLU's outputs and
   the gradients behind them. An infinite weight goes unnoticed here until it meets an input that is not zero. */
#include <stdlib.h>

#include "matmul.h"

enum { WIDTH = LANES > 4 ? 64 : 32, WORTH_A_LOOK = 10000000 /* multiplications */ };
enum { SAMPLES = 128, FEW = SAMPLES / 4 }; /* with more than a quarter left, the dense product is as fast */

typedef union { Vector vectors[WIDTH / LANES]; float floats[WIDTH]; } Row;
typedef struct { int32_t count; uint16_t at[DEPTH]; float values[DEPTH]; } Terms; /* of one row, its zeros left out */

static int nonzeros_in_sample(int64_t rows, int64_t columns, Matrix a) {
    int count = 0;
    for (int64_t s = 0; s < SAMPLES; s++) count += *starting_at(a, s * 7919 % rows, s * columns / SAMPLES).data != 0;
    return count;
}

static void gather(Terms *restrict row, Matrix a, int depth) {
    int count = 0;
#pragma GCC unroll 8
    for (int p = 0; p < depth; p++) {
        row->at[count] = p;
        count += to_bits(a.data[p * a.column]) << 1 != 0; /* no branch to mispredict */
    }
    for (int t = 0; t < count; t++) row->values[t] = a.data[row->at[t] * a.column];
    row->count = count;
}

static void combine(Row *restrict out, const Terms *row, const Row *panel) {
    Vector sums[WIDTH / LANES] = {0};
    for (int t = 0; t < row->count; t++)
#pragma GCC unroll 8
        for (int j = 0; j < WIDTH / LANES; j++) sums[j] += row->values[t] * panel[row->at[t]].vectors[j];
#pragma GCC unroll 8
    for (int j = 0; j < WIDTH / LANES; j++) out->vectors[j] = sums[j];
}

/* c = a b for a sparse a, or with flip its transpose. */
static int multiply(int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c, int flip, int32_t threads) {
    Terms *rows = malloc(m * sizeof(Terms));
    if (!rows) return 0;
#pragma omp parallel num_threads(threads)
    {
        unsigned before = flush_denormals();
        Row panel[DEPTH], block[SIDE];
        Matrix sums = {block->floats, WIDTH, 1};
        for (int64_t p = 0; p < k; p += DEPTH) {
            int depth = (int)smaller(DEPTH, k - p);
#pragma omp for schedule(static)
            for (int64_t i = 0; i < m; i++) gather(rows + i, starting_at(a, i, p), depth);
#pragma omp for schedule(static)
            for (int64_t j = 0; j < n; j += WIDTH) {
                int columns = (int)smaller(WIDTH, n - j);
                if (columns < WIDTH) memset(panel, 0, depth * sizeof(Row));
                copy(depth, columns, starting_at(b, p, j), panel->floats, WIDTH, 0);
                for (int64_t i = 0; i < m; i += SIDE) {
                    int height = (int)smaller(SIDE, m - i);
                    for (int r = 0; r < height; r++) combine(block + r, rows + i + r, panel);
                    if (flip) copy(columns, height, transposed(sums), c + j * m + i, m, p > 0);
                    else copy(height, columns, sums, c + i * n + j, n, p > 0);
                }
            }
        }
        restore_denormals(before);
    }
    free(rows);
    return 1;
}

int sparse_matmul(int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c, int32_t threads) {
    if (m * n * k < WORTH_A_LOOK) return 0;
    int in_a = nonzeros_in_sample(m, k, a), in_b = nonzeros_in_sample(k, n, b);
    if (smaller(in_a, in_b) > FEW) return 0;
    if (in_a <= in_b) return multiply(m, n, k, a, b, c, 0, threads);
    return multiply(n, m, k, transposed(b), transposed(a), c, 1, threads);
}
