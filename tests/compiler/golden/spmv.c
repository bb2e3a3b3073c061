#include <stdbool.h>
#include <stdint.h>

/* y(i) = sum(j, A(i, j) * x(j))
   A is csr. Its coordinates must be sorted, unique and in range.
   x is dense, with stride 1 in mode 0.
   The result is dense, and may start unset.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_y(int64_t begin, int64_t end, const int32_t *restrict A_crd,
    const int32_t *restrict A_pos, const double *restrict A_vals,
    const double *restrict x, double *restrict y) {
  for (int64_t i = begin; i < end; i++) {
    double sum = 0.0;
    for (int64_t p = A_pos[i]; p < A_pos[i + 1]; p++) {
      int64_t j = A_crd[p];
      sum += A_vals[p] * x[j];
    }
    y[i] = sum;
  }
  return 0;
}
