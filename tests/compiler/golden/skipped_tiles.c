#include <stdbool.h>
#include <stdint.h>

static inline int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }

/* Like seek, but the last few entries are passed one by one, which is quicker on a short row. */
static inline int64_t scan(const int32_t *crd, int64_t p, int64_t end, int64_t target) {
  enum { FEW = 16 };
  while (end - p > FEW) {
    int64_t middle = (p + end) >> 1;
    bool before = crd[middle] < target;
    p = before ? middle + 1 : p;
    end = before ? end : middle;
  }
  for (; p < end; p++) {
    if (crd[p] >= target) break;
  }
  return p;
}

/* Asks for what a later row will read. */
static inline void read_ahead(const void *here) {
  enum { BYTES_AHEAD = 2048 };
  __builtin_prefetch((const char *)here + BYTES_AHEAD);
}

/* C(i, j) = 2 * A(i, j)
   A is dcsr. Its coordinates must be sorted, unique and in range.
   The result is dcsr. This returns how many entries it has, and stores up to capacity of them.
   A call covers i0 from begin up to end, so that threads can share the range. */
int64_t compute_C(int64_t begin, int64_t end, int64_t n_i, int64_t i0_size,
    int64_t capacity, const int32_t *restrict A0_crd,
    const int32_t *restrict A0_pos, const int32_t *restrict A1_crd,
    const int32_t *restrict A1_pos, const double *restrict A_vals,
    int32_t *restrict C0_crd, int32_t *restrict C1_crd,
    double *restrict C_vals) {
  int64_t n = 0;
  for (int64_t i0 = begin; i0 < end; i0++) {
    /* Find the next value of i that has an entry. */
    int64_t i_limit = min(end * i0_size, n_i);
    int64_t i_in_A = i_limit;
    /* The entries of A, from the first one inside the window. */
    for (int64_t pA = i0 * i0_size > 0 ? scan(A0_crd, A0_pos[0], A0_pos[1], i0 * i0_size) : A0_pos[0]; pA < A0_pos[1]; pA++) {
      int64_t i = A0_crd[pA];
      if (i >= i_limit) break;
      i_in_A = min(i_in_A, i);
      break;
    }
    if (i_in_A >= i_limit) break;
    i0 = i_in_A / i0_size;
    int64_t i_begin = i0 * i0_size;
    int64_t i_end = min(i_begin + i0_size, n_i);
    /* The entries of A, from the first one inside the window. */
    for (int64_t pA = i_begin > 0 ? scan(A0_crd, A0_pos[0], A0_pos[1], i_begin) : A0_pos[0]; pA < A0_pos[1]; pA++) {
      int64_t i = A0_crd[pA];
      if (i >= i_end) break;
      read_ahead(&A1_crd[A1_pos[pA]]);
      read_ahead(&A_vals[A1_pos[pA]]);
      for (int64_t p = A1_pos[pA]; p < A1_pos[pA + 1]; p++) {
        int64_t j = A1_crd[p];
        double value = 2.0 * A_vals[p];
        if (n < capacity) {
          C0_crd[n] = i;
          C1_crd[n] = j;
          C_vals[n] = value;
        }
        n++;
      }
    }
  }
  return n;
}

/* The end of the range of i0, which threads share. */
int64_t compute_C_range(int64_t begin, int64_t end, int64_t n_i,
    int64_t i0_size) {
  return (n_i + i0_size - 1) / i0_size;
}
