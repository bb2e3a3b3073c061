#include <stdbool.h>
#include <stdint.h>

/* double(int) = sum(for_, α(int, for_) * x(for_))
   α is dense, with stride 1 in mode 1.
   x is dense, with stride 1 in mode 0.
   The result is dense, and may start unset.
   A call covers int from begin up to end, so that threads can share the range. */
int64_t compute_double_(int64_t begin, int64_t end, int64_t n_for_,
    int64_t alpha_stride0, const double *restrict alpha,
    const double *restrict x, double *restrict double_) {
  for (int64_t int_ = begin; int_ < end; int_++) {
    double sum = 0.0;
    #pragma omp simd reduction(+:sum)
    for (int64_t for_ = 0; for_ < n_for_; for_++) {
      sum += alpha[int_ * alpha_stride0 + for_] * x[for_];
    }
    double_[int_] = sum;
  }
  return 0;
}
