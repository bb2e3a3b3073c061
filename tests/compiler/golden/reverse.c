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

/* a(i) = x(i(::-1))
   x is s. Its coordinates must be sorted, unique and in range.
   The result is s. This returns how many entries it has, and stores up to capacity of them.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_a(int64_t begin, int64_t end, int64_t x_i_lo,
    int64_t capacity, const int32_t *restrict x_crd,
    const int32_t *restrict x_pos, const double *restrict x_vals,
    int32_t *restrict a_crd, double *restrict a_vals) {
  int64_t n = 0;
  int64_t p_start = x_pos[0];
  int64_t p = seek(x_crd, p_start, x_pos[1], x_i_lo - begin + 1);
  while (p_start < p) {
    int64_t i = x_i_lo - x_crd[p - 1];
    if (i >= end) break;
    double value = x_vals[p - 1];
    if (n < capacity) {
      a_crd[n] = i;
      a_vals[n] = value;
    }
    n++;
    p--;
  }
  return n;
}
