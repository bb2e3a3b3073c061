#include <stdbool.h>
#include <stdint.h>

/* s = sum(i, x(i) * x(i))
   x is dense, with stride 1 in mode 0.
   The result is one number, and must start as 0.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_s(int64_t begin, int64_t end, const double *restrict x,
    double *restrict s) {
  double sum = 0.0;
  #pragma omp simd reduction(+:sum)
  for (int64_t i = begin; i < end; i++) {
    sum += x[i] * x[i];
  }
  s[0] += sum;
  return 0;
}
