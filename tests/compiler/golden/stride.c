#include <stdbool.h>
#include <stdint.h>

/* steps(distance, inverse(step)) is distance / step for 32-bit distances, without a division in the loop. */
static inline uint64_t inverse(int64_t step) { return (1ull << 63) / (uint64_t)step + 1; }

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

static inline int64_t steps(int64_t distance, uint64_t inverse) {
  return ((unsigned __int128)(uint64_t)(2 * distance) * inverse) >> 64;
}

/* a(i) = x(i(0, 8, 3))
   x is s. Its coordinates must be sorted, unique and in range.
   The result is s. This returns how many entries it has, and stores up to capacity of them.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_a(int64_t begin, int64_t end, int64_t x_i_step,
    int64_t x_i_lo, int64_t x_i_hi, int64_t capacity,
    const int32_t *restrict x_crd, const int32_t *restrict x_pos,
    const double *restrict x_vals, int32_t *restrict a_crd,
    double *restrict a_vals) {
  uint64_t x_i_inverse = inverse(x_i_step);
  int64_t n = 0;
  /* The entries of x, from the first one inside the window. */
  for (int64_t p = seek(x_crd, x_pos[0], x_pos[1], x_i_lo + x_i_step * begin); p < x_pos[1]; p++) {
    int64_t i = steps(x_crd[p] - x_i_lo, x_i_inverse);
    if (x_crd[p] >= x_i_hi || i >= end) break;
    /* Skip what is off the stride. */
    if (x_i_lo + x_i_step * i != x_crd[p]) continue;
    double value = x_vals[p];
    if (n < capacity) {
      a_crd[n] = i;
      a_vals[n] = value;
    }
    n++;
  }
  return n;
}
