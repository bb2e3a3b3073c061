/* The routines that differ from those in c/routines.c, and those that only a GPU needs.
   VALUE is the type of the first argument, or of what it points to. */

/// head
#ifdef __CUDACC_RTC__ /* NVRTC has no headers. */
typedef signed char int8_t;   typedef unsigned char uint8_t;
typedef short int16_t;        typedef unsigned short uint16_t;
typedef int int32_t;          typedef unsigned uint32_t;
typedef long long int64_t;    typedef unsigned long long uint64_t;
#else
#include <math.h>
#include <stdint.h>
#endif
#ifdef __cplusplus
#define EXTERN extern "C"
#else
#define EXTERN
#endif

/// limits
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif
#ifndef NAN
#define NAN __int_as_float(0x7fc00000)
#endif
#ifndef INT64_MIN
#define INT32_MIN (-2147483647 - 1)
#define INT64_MIN (-9223372036854775807ll - 1)
#endif

/// steps
static inline int64_t steps(int64_t distance, uint64_t inverse) { return __umul64hi(2 * distance, inverse); }

/// quotient
/* A GPU has no instruction to divide. A shift is best, and 32 bits take a fraction of the time of 64. */
static inline int64_t quotient(int64_t flat, int64_t size) {
  if ((size & (size - 1)) == 0) return flat >> (63 - __clzll(size));
  return (flat | size) >> 32 ? flat / size : (int64_t)((uint32_t)flat / (uint32_t)size);
}

/// team
/* The mask of the lanes that work with this one. */
static inline uint32_t team(int lanes) { return (uint32_t)((1ull << lanes) - 1) << (threadIdx.x % 32 / lanes * lanes); }

/// partner team
/* The value that this lane's partner has in one turn of a fold. */
static inline VALUE partner(VALUE own, int lanes, int turn) { return __shfl_xor_sync(team(lanes), own, 1 << turn); }

/// run_sum
/* The sum of terms [first, end) of a row of n, from totals that were made beforehand. It never subtracts. */
static inline VALUE run_sum(const VALUE *table, int64_t row, int64_t n, int64_t first, int64_t end) {
  enum { BLOCK = 32 };
  int64_t depth = 64 - __clzll(n / BLOCK | 1), blocks = (int64_t)1 << depth, padded = (n / BLOCK + 1) * BLOCK;
  const VALUE *terms = table + row * (3 * padded + depth * blocks), *edges = terms + padded, *spans = edges + 2 * padded;
  int64_t low = first / BLOCK + 1, high = end / BLOCK - 1;
  VALUE sum = low - high == 2 ? terms[first] : ADD(edges[2 * first + 1], edges[2 * end]);
  if (low - high == 2) for (int64_t p = first + 1; p < end; p++) sum = ADD(sum, terms[p]);
  if (low >= high) return low == high ? ADD(sum, spans[low]) : sum;
  spans += (63 - __clzll(low ^ high)) * blocks;
  return ADD(ADD(sum, spans[low]), spans[high]);
}

/// swapped
/* No instruction does this, so it tries until no other thread has changed the word meanwhile. */
static inline void swapped(VALUE *entry, VALUE term) {
  WORD *word = (WORD *)((uint64_t)entry / sizeof(WORD) * sizeof(WORD));
  int place = (int)((uint64_t)entry % sizeof(WORD) / sizeof(VALUE));
  union { WORD bits; VALUE values[sizeof(WORD) / sizeof(VALUE)]; } next;
  WORD seen = *word, expected;
  do {
    next.bits = expected = seen;
    VALUE held = next.values[place];
    next.values[place] = COMBINED;
  } while (next.bits != expected && (seen = atomicCAS(word, expected, next.bits)) != expected);
}
