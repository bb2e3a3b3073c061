/* Makes our part of CUDA into C. One block runs at a time, and one of its lanes, so plain memory serves as shared
   memory and plain arithmetic as an atomic. */
#include <math.h>

static struct emulator *emulator_t;

#define __global__ static
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#define threadIdx (emulator_t->thread)
#define blockIdx (emulator_t->block)
#define blockDim (emulator_t->threads)
#define gridDim (emulator_t->blocks)

#define __clzll(x) ((x) ? __builtin_clzll(x) : 64)
#define __umul64hi(x, y) ((uint64_t)((unsigned __int128)(uint64_t)(x) * (uint64_t)(y) >> 64))
#define __syncthreads() ((void)emulator_t->wait(AT_BARRIER, __LINE__, 0, 0, 0))
#define __shfl_xor_sync(mask, given, distance) ({                                  \
  union { uint64_t bits; __typeof__((given) + 0) value; } own_t = {0};             \
  own_t.value = (given);                                                           \
  own_t.bits = emulator_t->wait(AT_SHUFFLE, __LINE__, own_t.bits, mask, distance); \
  own_t.value; })
#define trace_access(site, place) ((int64_t)emulator_t->wait(AT_ACCESS, site, place, 0, 0))

#define ATOMIC(entry, next) ({ __typeof__(entry) at_t = (entry); __typeof__(*at_t) old_t = *at_t; *at_t = (next); old_t; })
#define atomicAdd(entry, term) ATOMIC(entry, old_t + (term))
#define atomicMax(entry, term) ATOMIC(entry, old_t > (term) ? old_t : (term))
/* The word may have been read under another type, so nothing may be kept in a register across it. */
#define atomicCAS(entry, expected, next) ({                                            \
  __asm__ volatile("" ::: "memory");                                                   \
  __typeof__(*(entry)) seen_t = ATOMIC(entry, old_t == (expected) ? (next) : old_t);   \
  __asm__ volatile("" ::: "memory");                                                   \
  seen_t; })

/* Every loop burns fuel. */
static inline bool going_t(void) { return --emulator_t->fuel > 0 || emulator_t->rests(); }
#define while(...) while (going_t() && (__VA_ARGS__))
#define for(...) for (__VA_ARGS__) if (!going_t()) {} else
#line 1
