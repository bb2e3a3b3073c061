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

/* Like seek, but quick when the answer is near: the steps double until one goes too far. */
static inline int64_t gallop(const int32_t *crd, int64_t p, int64_t end, int64_t target) {
  for (int64_t step = 0; p + step < end; p += step + 1, step = 2 * step + 1) {
    if (crd[p + step] >= target) return seek(crd, p, p + step, target);
  }
  return seek(crd, p, end, target);
}

static inline int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }

/* a(i) = sum(k, x(i + k) * w(k))
   x is s. Its coordinates must be sorted, unique and in range.
   w is dense, with stride 1 in mode 0.
   The result is dense, and must start as 0.
   A call covers k from begin up to end, so that threads can share the range. */
int64_t compute_a(int64_t begin, int64_t end, int64_t n_i,
    const int32_t *restrict x_crd, const int32_t *restrict x_pos,
    const double *restrict x_vals, const double *restrict w,
    double *restrict a) {
  /* Slide i + k along x, jumping to its next entry. */
  int64_t p_end = x_pos[1];
  int64_t p = seek(x_crd, x_pos[0], p_end, begin);
  int64_t k_next = begin;
  while (p < p_end) {
    p = gallop(x_crd, p, p_end, k_next);
    int64_t kx = p < p_end ? max(k_next, x_crd[p] - (n_i - 1)) : end;
    int64_t k = kx;
    if (k >= end) break;
    /* The entries of x, from the first one inside the window. */
    for (int64_t p2 = gallop(x_crd, p, p_end, k); p2 < p_end; p2++) {
      int64_t i = x_crd[p2] - k;
      if (i >= n_i) break;
      a[i] += x_vals[p2] * w[k];
    }
    k_next = k + 1;
  }
  return 0;
}
