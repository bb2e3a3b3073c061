#include <stdbool.h>
#include <stdint.h>

static inline double square_float64(double x) {
  return x * x;
}

/* Asks for what a later row will read. */
static inline void read_ahead(const void *here) {
  enum { BYTES_AHEAD = 2048 };
  __builtin_prefetch((const char *)here + BYTES_AHEAD);
}

/* The sum of terms [first, end) of a row of n, from totals that were made beforehand. It never subtracts one total
   from another, so no digits cancel, and an inf elsewhere in the row does no harm. */
static inline double run_sum_float64(const double *table, int64_t row, int64_t n, int64_t first, int64_t end) {
  enum { BLOCK = 32 };
  int64_t depth = 64 - __builtin_clzll(n / BLOCK | 1), blocks = (int64_t)1 << depth, padded = (n / BLOCK + 1) * BLOCK;
  const double *terms = table + row * (3 * padded + depth * blocks), *edges = terms + padded, *spans = edges + 2 * padded;
  int64_t low = first / BLOCK, high = end / BLOCK;
  double sum = 0;
  if (low == high) {
    for (int64_t p = first; p < end; p++) sum += terms[p];
    return sum;
  }
  /* The rest of the first block, the start of the last, and the blocks between them from either side of a middle. */
  sum = edges[2 * first + 1] + edges[2 * end];
  low++, high--;
  if (low >= high) return low == high ? sum + spans[low] : sum;
  spans += (63 - __builtin_clzll(low ^ high)) * blocks;
  return sum + spans[low] + spans[high];
}

/* gap_terms(j) = square(0 - x(j))
   x is dense, with stride 1 in mode 0.
   The result is dense, and may start unset.
   A call covers j from begin up to end, so that threads can share the range. */
int64_t compute_gap_terms(int64_t begin, int64_t end,
    const double *restrict x, double *restrict gap_terms) {
  for (int64_t j = begin; j < end; j++) {
    gap_terms[j] = square_float64(0.0 - x[j]);
  }
  return 0;
}

/* y(i) = sum(j, square(A(i, j) - x(j)))
   A is csr. Its coordinates must be sorted, unique and in range.
   x is dense, with stride 1 in mode 0.
   gap_sums holds the totals that run_sum reads.
   The result is dense, and may start unset.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_y(int64_t begin, int64_t end, int64_t n_j,
    const int32_t *restrict A_crd, const int32_t *restrict A_pos,
    const double *restrict A_vals, const double *restrict gap_sums,
    const double *restrict x, double *restrict y) {
  for (int64_t i = begin; i < end; i++) {
    double sum = 0.0;
    int64_t gap = 0;
    read_ahead(&A_crd[A_pos[i]]);
    read_ahead(&A_vals[A_pos[i]]);
    for (int64_t p = A_pos[i]; p < A_pos[i + 1]; p++) {
      int64_t j = A_crd[p];
      /* The terms since the last entry come from the table, and this one is as written. */
      if (gap < j) sum += run_sum_float64(gap_sums, 0, n_j, gap, j);
      gap = j + 1;
      sum += square_float64(A_vals[p] - x[j]);
    }
    if (gap < n_j) sum += run_sum_float64(gap_sums, 0, n_j, gap, n_j);
    y[i] = sum;
  }
  return 0;
}
