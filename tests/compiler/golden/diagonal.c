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

/* s = sum(i, A(i, i))
   A is csr. Its coordinates must be sorted, unique and in range.
   The result is one number, and must start as 0.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_s(int64_t begin, int64_t end, const int32_t *restrict A_pos,
    const int32_t *restrict A_crd, const double *restrict A_vals,
    double *restrict s) {
  double sum = 0.0;
  #pragma omp simd reduction(+:sum)
  for (int64_t i = begin; i < end; i++) {
    /* Look for i in A. */
    int64_t pA_end = A_pos[i + 1];
    int64_t pA = seek(A_crd, A_pos[i], pA_end, i);
    bool has_A = pA < pA_end && A_crd[pA] == i;
    if (has_A) sum += A_vals[pA];
  }
  s[0] += sum;
  return 0;
}
