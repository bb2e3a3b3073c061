#include <stdbool.h>
#include <stdint.h>

/* A(i(1, 4), j) += B(i(0, 3), j)
   B is dense, with stride 1 in mode 1.
   The result is dense, and must start as a copy of the old A.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_A(int64_t begin, int64_t end, int64_t n_j, int64_t B_i_lo,
    int64_t B_stride0, int64_t A_i_lo, int64_t A_stride0,
    const double *restrict B, double *restrict A) {
  for (int64_t i = begin; i < end; i++) {
    for (int64_t j = 0; j < n_j; j++) {
      A[(A_i_lo + i) * A_stride0 + j] += B[(B_i_lo + i) * B_stride0 + j];
    }
  }
  return 0;
}
