/* Turns flat indices into coordinates. sizes holds the order, the count, the total size, then the shape, fastest first. */
#include <stdint.h>

#define DIVIDE(type)                                          \
  for (int64_t p = begin; p < end; p++) {                     \
    type flat = rest[p], quotient = flat / (type)size;        \
    coordinates[p] = flat - quotient * (type)size;            \
    rest[p] = quotient;                                       \
  }

/* The last row of the output starts as a copy of the indices, and ends as the slowest coordinate. */
int64_t unravel(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  const int64_t order = sizes[0], count = sizes[1], total = sizes[2];
  int64_t *output = buffers[0], *restrict rest = output + (order - 1) * count;
  for (int64_t mode = 0; mode < order - 1; mode++) {
    const int64_t size = sizes[3 + mode];
    int64_t *restrict coordinates = output + mode * count;
    if ((size & (size - 1)) == 0) {
      const int shift = __builtin_ctzll(size);
      for (int64_t p = begin; p < end; p++) coordinates[p] = rest[p] & (size - 1), rest[p] >>= shift;
    } else if (total <= UINT32_MAX) { /* The total decides: a small index says nothing about the divisors. */
      DIVIDE(uint32_t)
    } else {
      DIVIDE(uint64_t)
    }
  }
  return 0;
}
