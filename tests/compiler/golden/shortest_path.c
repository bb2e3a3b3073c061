#include <stdbool.h>
#include <stdint.h>

static inline double minimum_float64(double x, double y) {
  double winner = x < y ? x : y;
  return x != x ? x : winner;
}

/* e(j) = min(i, where(stored(A(i, j)), x(i) + A(i, j), inf))
   A is csr. Its coordinates must be sorted, unique and in range.
   x is dense, with stride 1 in mode 0.
   The result is dense, and must start as inf.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_e(int64_t begin, int64_t end, const int32_t *restrict A_crd,
    const int32_t *restrict A_pos, const double *restrict x,
    const double *restrict A_vals, double *restrict e) {
  for (int64_t i = begin; i < end; i++) {
    for (int64_t p = A_pos[i]; p < A_pos[i + 1]; p++) {
      int64_t j = A_crd[p];
      e[j] = minimum_float64(e[j], x[i] + A_vals[p]);
    }
  }
  return 0;
}
