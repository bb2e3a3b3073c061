#include <stdbool.h>
#include <stdint.h>

static inline int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }

static inline double keep_float64(bool x, double y) {
  union { double value; uint64_t words[sizeof y / sizeof(uint64_t)]; } bits = {y};
  for (unsigned k = 0; k < sizeof y / sizeof(uint64_t); k++) bits.words[k] &= -(uint64_t)x;
  return bits.value;
}

/* C(i, j) = A(i, j) + B(i, j)
   A is csr. Its coordinates must be sorted, unique and in range.
   B is csr. Its coordinates must be sorted, unique and in range.
   The result is csr. This returns how many entries it has, and stores up to capacity of them.
   The counts must start as 0; their running total is the result's pos.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_C(int64_t begin, int64_t end, int64_t capacity,
    const int32_t *restrict A_crd, const int32_t *restrict A_pos,
    const int32_t *restrict B_crd, const int32_t *restrict B_pos,
    const double *restrict A_vals, const double *restrict B_vals,
    int32_t *restrict C_crd, double *restrict C_vals,
    int32_t *restrict C_count) {
  int64_t n = 0;
  for (int64_t i = begin; i < end; i++) {
    int64_t row_start = n;
    /* Merge A, B along j: the least coordinate leads. */
    int64_t pA_end = A_pos[i + 1];
    int64_t pA = A_pos[i];
    int64_t pB_end = B_pos[i + 1];
    int64_t pB = B_pos[i];
    /* While each has an entry, read them all and mask what is absent: no branch. */
    while (pA < pA_end && pB < pB_end) {
      int64_t jA = A_crd[pA];
      int64_t jB = B_crd[pB];
      int64_t j = min(jA, jB);
      bool has_A = jA == j;
      bool has_B = jB == j;
      double value = keep_float64(has_A, A_vals[pA]) + keep_float64(has_B, B_vals[pB]);
      if (n < capacity) {
        C_crd[n] = j;
        C_vals[n] = value;
      }
      n++;
      pA += has_A;
      pB += has_B;
    }
    /* What is left. */
    while (pA < pA_end) {
      int64_t j = A_crd[pA];
      double value = A_vals[pA] + 0.0;
      if (n < capacity) {
        C_crd[n] = j;
        C_vals[n] = value;
      }
      n++;
      pA++;
    }
    while (pB < pB_end) {
      int64_t j = B_crd[pB];
      double value = 0.0 + B_vals[pB];
      if (n < capacity) {
        C_crd[n] = j;
        C_vals[n] = value;
      }
      n++;
      pB++;
    }
    C_count[i] = n - row_start;
  }
  return n;
}
