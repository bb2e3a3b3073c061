#include <stdbool.h>
#include <stdint.h>

/* C(i, j) = A(i, j) + B(i, j)
   A is csr. Its coordinates must be sorted, unique and in range.
   B is dense, with stride 1 in mode 1.
   The result is dense, and may start unset.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_C(int64_t begin, int64_t end, int64_t n_j, int64_t B_stride0,
    int64_t C_stride0, const int32_t *restrict A_crd,
    const int32_t *restrict A_pos, const double *restrict A_vals,
    const double *restrict B, double *restrict C) {
  for (int64_t i = begin; i < end; i++) {
    int64_t p_end = A_pos[i + 1];
    int64_t p = A_pos[i];
    for (int64_t j = 0; j < n_j; j++) {
      bool has_A = p < p_end && A_crd[p] == j;
      C[i * C_stride0 + j] = (has_A ? A_vals[p] : 0.0) + B[i * B_stride0 + j];
      p += has_A;
    }
  }
  return 0;
}
