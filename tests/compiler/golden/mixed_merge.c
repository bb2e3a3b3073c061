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

static inline int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }

static inline int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }

/* C(i, j) = A(i, j) * B(i, j) + D(i, j)
   A is dcsr. Its coordinates must be sorted, unique and in range.
   B is dcsr. Its coordinates must be sorted, unique and in range.
   D is dcsr. Its coordinates must be sorted, unique and in range.
   The result is dcsr. This returns how many entries it has, and stores up to capacity of them.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_C(int64_t begin, int64_t end, int64_t n_j, int64_t capacity,
    const int32_t *restrict A0_crd, const int32_t *restrict A0_pos,
    const int32_t *restrict B0_crd, const int32_t *restrict B0_pos,
    const int32_t *restrict D0_crd, const int32_t *restrict D0_pos,
    const int32_t *restrict A1_crd, const int32_t *restrict A1_pos,
    const int32_t *restrict B1_crd, const int32_t *restrict B1_pos,
    const int32_t *restrict D1_crd, const int32_t *restrict D1_pos,
    const double *restrict A_vals, const double *restrict B_vals,
    const double *restrict D_vals, int32_t *restrict C0_crd,
    int32_t *restrict C1_crd, double *restrict C_vals) {
  int64_t n = 0;
  /* Merge A, B, D along i: a sum takes the least coordinate, a product the greatest. */
  int64_t pA_end = A0_pos[1];
  int64_t pA = begin > 0 ? seek(A0_crd, A0_pos[0], pA_end, begin) : A0_pos[0];
  int64_t pB_end = B0_pos[1];
  int64_t pB = begin > 0 ? seek(B0_crd, B0_pos[0], pB_end, begin) : B0_pos[0];
  int64_t pD_end = D0_pos[1];
  int64_t pD = begin > 0 ? seek(D0_crd, D0_pos[0], pD_end, begin) : D0_pos[0];
  while ((pA < pA_end && pB < pB_end) || pD < pD_end) {
    int64_t iA = pA < pA_end ? A0_crd[pA] : end;
    int64_t iB = pB < pB_end ? B0_crd[pB] : end;
    int64_t iD = pD < pD_end ? D0_crd[pD] : end;
    int64_t i = min(max(iA, iB), iD);
    if (i >= end) break;
    if (iA < i) {
      pA++;
      continue;
    }
    if (iB < i) {
      pB++;
      continue;
    }
    bool has_A = iA == i;
    bool has_B = iB == i;
    bool has_D = iD == i;
    if ((has_A && has_B) || has_D) {
      /* Merge A, B, D along j: a sum takes the least coordinate, a product the greatest. */
      int64_t pA_end2 = has_A ? A1_pos[pA + 1] : 0;
      int64_t pA2 = has_A ? A1_pos[pA] : 0;
      int64_t pB_end2 = has_B ? B1_pos[pB + 1] : 0;
      int64_t pB2 = has_B ? B1_pos[pB] : 0;
      int64_t pD_end2 = has_D ? D1_pos[pD + 1] : 0;
      int64_t pD2 = has_D ? D1_pos[pD] : 0;
      while ((pA2 < pA_end2 && pB2 < pB_end2) || pD2 < pD_end2) {
        int64_t jA = pA2 < pA_end2 ? A1_crd[pA2] : n_j;
        int64_t jB = pB2 < pB_end2 ? B1_crd[pB2] : n_j;
        int64_t jD = pD2 < pD_end2 ? D1_crd[pD2] : n_j;
        int64_t j = min(max(jA, jB), jD);
        if (jA < j) {
          pA2++;
          continue;
        }
        if (jB < j) {
          pB2++;
          continue;
        }
        bool has_A2 = jA == j;
        bool has_B2 = jB == j;
        bool has_D2 = jD == j;
        if ((has_A2 && has_B2) || has_D2) {
          double value = (has_A2 && has_B2 ? A_vals[pA2] * B_vals[pB2] : 0.0) + (has_D2 ? D_vals[pD2] : 0.0);
          if (n < capacity) {
            C0_crd[n] = i;
            C1_crd[n] = j;
            C_vals[n] = value;
          }
          n++;
        }
        pA2 += has_A2;
        pB2 += has_B2;
        pD2 += has_D2;
      }
    }
    pA += has_A;
    pB += has_B;
    pD += has_D;
  }
  return n;
}
