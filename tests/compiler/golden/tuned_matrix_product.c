#include <stdbool.h>
#include <stdint.h>
#if defined __AVX512F__ && !defined __clang__
#pragma GCC target("prefer-vector-width=512")
#endif

static inline int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }

static inline double fma_float64(double x, double y, double z) {
#if defined __FMA__ || defined __ARM_FEATURE_FMA
  return __builtin_fma(x, y, z);
#else
  return x * y + z;
#endif
}

/* C(i, j) = sum(k, X(i, k) * X(k, j))
   X is dense, and comes as X_panels: strips of BLOCK_i values of i, each for every k in turn.
   X is dense, and comes as X_panels2: strips of BLOCK_j values of j, each for every k in turn.
   The result is dense, and must start as 0.
   A call covers i_tile from begin up to end, so that threads can share the range. */
int64_t compute_C(int64_t begin, int64_t end, int64_t n_i,
    int64_t i_tile_size, int64_t n_j, int64_t j_tile_size, int64_t n_k,
    int64_t k_tile_size, int64_t C_stride0, const double *restrict X_panels,
    const double *restrict X_panels2, double *restrict C) {
  enum { BLOCK_j = 8 };
  enum { BLOCK_i = 6 };
  for (int64_t i_tile = begin; i_tile < end; i_tile++) {
    int64_t i_begin = i_tile * i_tile_size;
    int64_t i_end = min(i_begin + i_tile_size, n_i);
    for (int64_t j_tile = 0; j_tile < (n_j + j_tile_size - 1) / j_tile_size; j_tile++) {
      int64_t j_begin = j_tile * j_tile_size;
      int64_t j_end = min(j_begin + j_tile_size, n_j);
      for (int64_t k_tile = 0; k_tile < (n_k + k_tile_size - 1) / k_tile_size; k_tile++) {
        int64_t k_begin = k_tile * k_tile_size;
        int64_t k_end = min(k_begin + k_tile_size, n_k);
        for (int64_t j_block = 0; j_block < (j_end - j_begin + BLOCK_j - 1) / BLOCK_j; j_block++) {
          int64_t j_begin2 = j_begin + j_block * BLOCK_j;
          for (int64_t i_block = 0; i_block < (i_end - i_begin + BLOCK_i - 1) / BLOCK_i; i_block++) {
            int64_t i_begin2 = i_begin + i_block * BLOCK_i;
            int64_t i_end2 = min(i_begin2 + BLOCK_i, i_end);
            /* The panels end in zeros, so a block at the edge is summed whole, and written in part. */
            /* A block of the result, which stays in registers while its terms come in. */
            double sums[BLOCK_i * BLOCK_j];
            #pragma GCC unroll 6
            for (int64_t di = 0; di < BLOCK_i; di++) {
              #pragma omp simd
              for (int64_t dj = 0; dj < BLOCK_j; dj++) {
                sums[di * BLOCK_j + dj] = 0.0;
              }
            }
            for (int64_t k = k_begin; k < k_end; k++) {
              #pragma GCC unroll 6
              for (int64_t di = 0; di < BLOCK_i; di++) {
                #pragma omp simd
                for (int64_t dj = 0; dj < BLOCK_j; dj++) {
                  double left = X_panels[i_begin2 * n_k + k * BLOCK_i + di];
                  double right = X_panels2[j_begin2 * n_k + k * BLOCK_j + dj];
                  sums[di * BLOCK_j + dj] = fma_float64(left, right, sums[di * BLOCK_j + dj]);
                }
              }
            }
            /* Write the block. */
            for (int64_t di = 0; di < i_end2 - i_begin2; di++) {
              #pragma omp simd
              for (int64_t dj = 0; dj < BLOCK_j; dj++) {
                C[(i_begin2 + di) * C_stride0 + (j_begin2 + dj)] += sums[di * BLOCK_j + dj];
              }
            }
          }
        }
      }
    }
  }
  return 0;
}

/* The end of the range of i_tile, which threads share. */
int64_t compute_C_range(int64_t begin, int64_t end, int64_t n_i,
    int64_t i_tile_size) {
  return (n_i + i_tile_size - 1) / i_tile_size;
}
