#include <stdbool.h>
#include <stdint.h>

static inline int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }

/* C(i, j) = 2 * A(i, j)
   A is dense, with stride 1 in mode 1.
   The result is dense, and may start unset.
   A call covers i_tile from begin up to end, so that threads can share the range. */
int64_t compute_C(int64_t begin, int64_t end, int64_t n_i,
    int64_t i_tile_size, int64_t n_j, int64_t j_tile_size, int64_t A_stride0,
    int64_t C_stride0, const double *restrict A, double *restrict C) {
  for (int64_t i_tile = begin; i_tile < end; i_tile++) {
    int64_t i_begin = i_tile * i_tile_size;
    int64_t i_end = min(i_begin + i_tile_size, n_i);
    for (int64_t j_tile = 0; j_tile < (n_j + j_tile_size - 1) / j_tile_size; j_tile++) {
      int64_t j_begin = j_tile * j_tile_size;
      int64_t j_end = min(j_begin + j_tile_size, n_j);
      for (int64_t i = i_begin; i < i_end; i++) {
        for (int64_t j = j_begin; j < j_end; j++) {
          C[i * C_stride0 + j] = 2.0 * A[i * A_stride0 + j];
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
