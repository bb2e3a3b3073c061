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

/* The position after the run of equal coordinates that starts at p. */
static inline int64_t run_end(const int32_t *crd, int64_t p, int64_t end) {
  int32_t first = crd[p];
  while (++p < end && crd[p] == first) {}
  return p;
}

/* y(i) = sum(j, A(i, j) * x(j))
   A is coo. Its coordinates must be sorted, unique and in range.
   x is dense, with stride 1 in mode 0.
   The result is dense, and must start as 0.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_y(int64_t begin, int64_t end, const int32_t *restrict A0_crd,
    const int32_t *restrict A0_pos, const int32_t *restrict A1_crd,
    const double *restrict A_vals, const double *restrict x,
    double *restrict y) {
  int64_t pA_end = A0_pos[1];
  int64_t pA = begin > 0 ? seek(A0_crd, A0_pos[0], pA_end, begin) : A0_pos[0];
  while (pA < pA_end) {
    int64_t i = A0_crd[pA];
    if (i >= end) break;
    int64_t pA_next = run_end(A0_crd, pA, pA_end);
    double sum = 0.0;
    for (int64_t p = pA; p < pA_next; p++) {
      int64_t j = A1_crd[p];
      sum += A_vals[p] * x[j];
    }
    y[i] = sum;
    pA = pA_next;
  }
  return 0;
}
