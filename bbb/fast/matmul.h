/* What the dense and the sparse matrix product share. Both add the same terms in the same order, DEPTH at a time, so
   neither the choice between them nor the number of threads changes a result. */
#pragma once
#include "copy.h"

/* A vector has LANES floats. A row of the dense product's tile has VECTORS of them, so that the tile fits in registers. */
#if defined(__AVX512F__)
enum { LANES = 16, VECTORS = 4 };
#elif defined(__AVX__)
enum { LANES = 8, VECTORS = 2 };
#elif defined(__aarch64__)
enum { LANES = 4, VECTORS = 4 };
#else
enum { LANES = 4, VECTORS = 2 };
#endif
enum { DEPTH = 400 };

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));

/* c = a b if either is mostly zeros. Returns whether it did. */
int sparse_matmul(int64_t m, int64_t n, int64_t k, Matrix a, Matrix b, float *c, int32_t threads);
