#include <stdbool.h>
#include <stdint.h>

/* C(i, j) = sum(k, A(i, j) * B(i, k) * D(j, k))
   A is csr. Its coordinates must be sorted, unique and in range.
   B is dense, with stride 1 in mode 1.
   D is dense, with stride 1 in mode 1.
   The result is csr, with A's index arrays. This gives its values.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_C(int64_t begin, int64_t end, int64_t n_k, int64_t B_stride0,
    int64_t D_stride0, const int32_t *restrict A_crd,
    const int32_t *restrict A_pos, const double *restrict A_vals,
    const double *restrict B, const double *restrict D,
    double *restrict C_vals) {
  for (int64_t i = begin; i < end; i++) {
    for (int64_t p = A_pos[i]; p < A_pos[i + 1]; p++) {
      int64_t j = A_crd[p];
      double sum = 0.0;
      #pragma omp simd reduction(+:sum)
      for (int64_t k = 0; k < n_k; k++) {
        sum += A_vals[p] * B[i * B_stride0 + k] * D[j * D_stride0 + k];
      }
      C_vals[p] = sum;
    }
  }
  return 0;
}
