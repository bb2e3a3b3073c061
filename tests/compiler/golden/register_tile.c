#include <stdbool.h>
#include <stdint.h>
#if defined __AVX512F__ && !defined __clang__
#pragma GCC target("prefer-vector-width=512")
#endif

static inline double fma_float64(double x, double y, double z) {
#if defined __FMA__ || defined __ARM_FEATURE_FMA
  return __builtin_fma(x, y, z);
#else
  return x * y + z;
#endif
}

/* C(i, j) = sum(k, A(i, k) * B(k, j))
   A is dense, and comes as A_panels: strips of BLOCK_i values of i, each for every k in turn.
   B is dense, and comes as B_panels: strips of BLOCK_j values of j, each for every k in turn.
   The result is dense, and may start unset.
   A call covers i_block from begin up to end, so that threads can share the range. */
int64_t compute_C(int64_t begin, int64_t end, int64_t n_j, int64_t n_k,
    int64_t C_stride0, const double *restrict A_panels,
    const double *restrict B_panels, double *restrict C) {
  enum { BLOCK_i = 2 };
  enum { BLOCK_j = 4 };
  for (int64_t i_block = begin; i_block < end; i_block++) {
    int64_t i_begin = i_block * BLOCK_i;
    for (int64_t j_block = 0; j_block < (n_j + BLOCK_j - 1) / BLOCK_j; j_block++) {
      int64_t j_begin = j_block * BLOCK_j;
      /* A block of the result, which stays in registers while its terms come in. */
      double sums[BLOCK_i * BLOCK_j];
      #pragma GCC unroll 2
      for (int64_t di = 0; di < BLOCK_i; di++) {
        #pragma omp simd
        for (int64_t dj = 0; dj < BLOCK_j; dj++) {
          sums[di * BLOCK_j + dj] = 0.0;
        }
      }
      for (int64_t k = 0; k < n_k; k++) {
        #pragma GCC unroll 2
        for (int64_t di = 0; di < BLOCK_i; di++) {
          #pragma omp simd
          for (int64_t dj = 0; dj < BLOCK_j; dj++) {
            double left = A_panels[i_begin * n_k + k * BLOCK_i + di];
            double right = B_panels[j_begin * n_k + k * BLOCK_j + dj];
            sums[di * BLOCK_j + dj] = fma_float64(left, right, sums[di * BLOCK_j + dj]);
          }
        }
      }
      /* Write the block. */
      #pragma GCC unroll 2
      for (int64_t di = 0; di < BLOCK_i; di++) {
        #pragma omp simd
        for (int64_t dj = 0; dj < BLOCK_j; dj++) {
          C[(i_begin + di) * C_stride0 + (j_begin + dj)] = sums[di * BLOCK_j + dj];
        }
      }
    }
  }
  return 0;
}

/* The end of the range of i_block, which threads share. */
int64_t compute_C_range(int64_t begin, int64_t end, int64_t n_i) {
  enum { BLOCK_i = 2 };
  return (n_i + BLOCK_i - 1) / BLOCK_i;
}
