/* Loops that do one thing as fast as this machine can. Each runs `end` times over sizes[0] words of buffers[0]. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined __AVX512F__
#define BYTES 64
#elif defined __AVX__
#define BYTES 32
#else
#define BYTES 16
#endif
#if defined __AVX512F__ && !defined __clang__
#pragma GCC target("prefer-vector-width=512")
#endif
typedef uint64_t words __attribute__((vector_size(BYTES), aligned(8)));
enum { LANES = BYTES / 8, SUMS = 12 };

/* Four streams at once, as a kernel has several operands. */
int64_t stream(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  const int64_t length = sizes[0] / LANES / 4;
  words a = {0}, b = {0}, c = {0}, d = {0};
  for (int64_t turn = begin; turn < end; turn++) {
    const words *data = ((void *volatile *)buffers)[0];
    for (int64_t k = 0; k < length; k++) a += data[k], b += data[length + k], c += data[2 * length + k], d += data[3 * length + k];
  }
  return (a + b + c + d)[0] >> 1;
}

/* Reads of single words at random, none of which waits for another. The length is a power of two. */
int64_t gather(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  const uint64_t *data = buffers[0], mask = sizes[0] - 1;
  uint64_t total = 0, state = sizes[1];
  for (int64_t turn = begin; turn < end; turn++) {
    state += 0x9E3779B97F4A7C15u;
    total += data[((state ^ state >> 31) * 0xBF58476D1CE4E5B9u) >> 32 & mask];
  }
  return total >> 1;
}

/* Multiplies and adds in registers. It returns how many operations that was. */
int64_t arithmetic(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  double *data = buffers[0], sums[SUMS * LANES];
  const double factor = data[0], term = data[1];
  for (int k = 0; k < SUMS * LANES; k++) sums[k] = term + k;
  for (int64_t turn = begin; turn < end; turn++) {
#pragma GCC unroll 12
    for (int row = 0; row < SUMS; row++) {
#pragma omp simd
      for (int k = 0; k < LANES; k++)
#ifdef FP_FAST_FMA
        sums[row * LANES + k] = fma(factor, term, sums[row * LANES + k]);
#else
        sums[row * LANES + k] = sums[row * LANES + k] * factor + term;
#endif
    }
  }
  for (int k = 0; k < SUMS * LANES; k++) data[2] += sums[k];
  return (end - begin) * SUMS * LANES * 2;
}

/* Writes, which in new memory wait for the system to supply and clear each page. */
int64_t fresh(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  memset(buffers[0], 1, sizes[0] * 8);
  return 0;
}
