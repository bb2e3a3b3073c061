#include <stdbool.h>
#include <stdint.h>
#include <math.h>

static inline double maximum_float64(double x, double y) {
  double winner = x > y ? x : y;
  return x != x ? x : winner;
}

/* m(i) = max(j, A(i, j))
   A is csr. Its coordinates must be sorted, unique and in range.
   The result is dense, and may start unset.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_m(int64_t begin, int64_t end, int64_t n_j,
    const int32_t *restrict A_pos, const double *restrict A_vals,
    double *restrict m) {
  for (int64_t i = begin; i < end; i++) {
    double max_value = (double)-INFINITY;
    int64_t seen = 0;
    for (int64_t p = A_pos[i]; p < A_pos[i + 1]; p++) {
      max_value = maximum_float64(max_value, A_vals[p]);
      seen++;
    }
    /* Every point that the loop passed over has the same term. */
    double missing = (double)n_j - seen;
    if (missing != 0) max_value = maximum_float64(max_value, 0.0);
    m[i] = max_value;
  }
  return 0;
}
