#include <stdbool.h>
#include <stdint.h>

/* The first position in [p, end) whose coordinate is at least target. */
static inline int64_t seek(const int32_t *crd, int64_t p, int64_t end, int64_t target) {
  while (p < end) {
    int64_t middle = (p + end) >> 1;
    bool before = crd[middle] < target;
    p = before ? middle + 1 : p;
    end = before ? end : middle;
  }
  return p;
}

/* y(i) = sum(j, A(i(1, 5), j(2, 7)) * x(j(2, 7)))
   A is csr. Its coordinates must be sorted, unique and in range.
   x is dense, with stride 1 in mode 0.
   The result is dense, and may start unset.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_y(int64_t begin, int64_t end, int64_t A_i_lo, int64_t n_j,
    int64_t A_j_lo, int64_t x_j_lo, const int32_t *restrict A_crd,
    const int32_t *restrict A_pos, const double *restrict A_vals,
    const double *restrict x, double *restrict y) {
  for (int64_t i = begin; i < end; i++) {
    int64_t A_row = A_i_lo + i;
    double sum = 0.0;
    /* The entries of A, from the first one inside the window. */
    for (int64_t p = seek(A_crd, A_pos[A_row], A_pos[A_row + 1], A_j_lo); p < A_pos[A_row + 1]; p++) {
      int64_t j = A_crd[p] - A_j_lo;
      if (j >= n_j) break;
      sum += A_vals[p] * x[x_j_lo + j];
    }
    y[i] = sum;
  }
  return 0;
}
