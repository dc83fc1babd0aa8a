/* c = a b, for a contiguous c. A BLAS library first copies both operands into a layout of its own, which does not pay
   when the weights are new at every step. This reads a (the large one) where it lies, and copies only panels of b. */
#include "matmul.h"

enum { ROWS = 6, COLUMNS = LANES * VECTORS, WORTH_A_THREAD = 2000000 /* multiplications */ };

typedef union { Vector vectors[VECTORS]; float floats[COLUMNS]; } Row;

static void copy_panel(Row *restrict panel, Matrix b, int depth, int columns) {
    if (columns == COLUMNS) {
        copy(depth, COLUMNS, b, panel->floats, COLUMNS, 0); /* a constant, so that it unrolls */
    } else {
        memset(panel, 0, depth * sizeof(Row));
        copy(depth, columns, b, panel->floats, COLUMNS, 0);
    }
}

INLINE void tile(int vectors, int rows, int columns, int depth, Matrix a, const Row *panel, float *c, int64_t n, int add) {
    Vector sums[ROWS][VECTORS] = {0};
    const float *line[ROWS];
    for (int i = 0; i < ROWS; i++) {
        line[i] = a.data + smaller(i, rows - 1) * a.row; /* a short tile repeats its last row */
        for (int j = 0; j < vectors; j++) __builtin_prefetch(c + smaller(i, rows - 1) * n + j * LANES, 1);
    }
    /* A transposed a takes a new cache line at every depth, which no processor foresees. Ask for a later tile's. */
    const float *later[8];
    for (int i = 0; i < 8; i++) later[i] = a.data + (4 * ROWS + i % ROWS) * a.row;
    for (int p = 0; p < depth; p++) {
        __builtin_prefetch(later[p % 8u] + p * a.column, 0, 2);
#pragma GCC unroll 6
        for (int i = 0; i < ROWS; i++)
#pragma GCC unroll 4
            for (int j = 0; j < vectors; j++) sums[i][j] += line[i][p * a.column] * panel[p].vectors[j];
    }
#pragma GCC unroll 6
    for (int i = 0; i < ROWS; i++) {
        if (i >= rows) break;
#pragma GCC unroll 4
        for (int j = 0; j < vectors; j++) {
            float *out = c + i * n + j * LANES;
            Vector sum = sums[i][j], old;
            if ((j + 1) * LANES <= columns) {
                if (add) memcpy(&old, out, sizeof old), sum += old;
                memcpy(out, &sum, sizeof sum);
            } else {
                for (int lane = 0; lane < columns - j * LANES; lane++) out[lane] = sum[lane] + (add ? out[lane] : 0);
            }
        }
    }
}

void bbb_matmul(int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c, int32_t threads) {
    if (sparse_matmul(m, n, k, a, b, c, threads)) return;
    int64_t tiles = (m + ROWS - 1) / ROWS, panels = (n + COLUMNS - 1) / COLUMNS;
#pragma omp parallel num_threads(threads) if (m * n * k > WORTH_A_THREAD)
    {
        unsigned before = flush_denormals();
        Row panel[DEPTH];
        for (int64_t p = 0; p < k; p += DEPTH) {
            int depth = (int)smaller(DEPTH, k - p);
            int64_t copied = -1;
            /* A static schedule gives a thread the same tiles at every depth, so none need wait for another. */
#pragma omp for schedule(static) collapse(2) nowait
            for (int64_t across = 0; across < panels; across++)
                for (int64_t down = 0; down < tiles; down++) {
                    int64_t i = down * ROWS, j = across * COLUMNS;
                    int rows = (int)smaller(ROWS, m - i), columns = (int)smaller(COLUMNS, n - j);
                    if (copied != across) copy_panel(panel, starting_at(b, p, j), depth, columns);
                    copied = across;
                    Matrix part = starting_at(a, i, p);
                    float *out = c + i * n + j;
                    int needed = (columns + LANES - 1) / LANES; /* a constant in each call, so that tile unrolls */
                    if (needed == VECTORS) tile(VECTORS, rows, columns, depth, part, panel, out, n, p > 0);
                    else if (needed == 1) tile(1, rows, columns, depth, part, panel, out, n, p > 0);
                    else tile(VECTORS - 1, rows, columns, depth, part, panel, out, n, p > 0);
                }
        }
        restore_denormals(before);
    }
}
