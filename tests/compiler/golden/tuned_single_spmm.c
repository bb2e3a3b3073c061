#include <stdbool.h>
#include <stdint.h>
#if defined __AVX512F__ && !defined __clang__
#pragma GCC target("prefer-vector-width=512")
#endif

/* Asks for what a later row will read. */
static inline void read_ahead(const void *here) {
  enum { BYTES_AHEAD = 2048 };
  __builtin_prefetch((const char *)here + BYTES_AHEAD);
}

static inline int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }

static inline void prefetch(const void *start, int64_t bytes) {
  enum { CACHE_LINE = 64 };
  for (int64_t at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch((const char *)start + at);
  __builtin_prefetch((const char *)start + bytes - 1);
}

static inline float fma_float32(float x, float y, float z) {
#if defined __FMA__ || defined __ARM_FEATURE_FMA
  return __builtin_fmaf(x, y, z);
#else
  return x * y + z;
#endif
}

/* C(i, j) = sum(k, float32(A(i, k)) * Y(k, j))
   A is csr. Its coordinates must be sorted, unique and in range.
   Y is dense, with stride 1 in mode 1.
   The result is dense, and may start unset.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_C(int64_t begin, int64_t end, int64_t n_j, int64_t n_k,
    int64_t Y_size1, int64_t Y_stride0, int64_t C_stride0, int64_t A_entries,
    const int32_t *restrict A_crd, const int32_t *restrict A_pos,
    const double *restrict A_vals, const float *restrict Y, float *restrict C) {
  enum { BLOCK_j = 32 };
  enum { RUN = 256 };
  enum { ENTRIES_AHEAD = 8 };
  enum { ROW_BYTES = 512 };
  for (int64_t i = begin; i < end; i++) {
    for (int64_t j_block = 0; j_block < (n_j + BLOCK_j - 1) / BLOCK_j; j_block++) {
      int64_t j_begin = j_block * BLOCK_j;
      /* A block of the result, which stays in registers while its terms come in. */
      float sums[BLOCK_j];
      #pragma omp simd
      for (int64_t dj = 0; dj < BLOCK_j; dj++) {
        sums[dj] = 0.0f;
      }
      double totals[BLOCK_j];
      int64_t terms = 0;
      int64_t due = RUN;
      read_ahead(&A_crd[A_pos[i]]);
      read_ahead(&A_vals[A_pos[i]]);
      for (int64_t p = A_pos[i]; p < A_pos[i + 1]; p++) {
        int64_t k = A_crd[p];
        /* Fetch the rows that later iterations select. */
        int64_t k_later = A_crd[min(p + ENTRIES_AHEAD, A_entries - 1)];
        if (k_later >= 0 && k_later < n_k) {
          prefetch(&Y[k_later * Y_stride0], min(Y_size1 * 4, ROW_BYTES));
        }
        #pragma omp simd
        for (int64_t dj = 0; dj < BLOCK_j; dj++) {
          float left = (float)A_vals[p];
          float right = Y[k * Y_stride0 + (j_begin + dj)];
          sums[dj] = fma_float32(left, right, sums[dj]);
        }
        terms++;
        if (terms == due) {
          /* Single precision would lose digits over more terms than these. */
          if (terms == RUN) {
            #pragma omp simd
            for (int64_t dj = 0; dj < BLOCK_j; dj++) {
              totals[dj] = 0.0;
            }
          }
          #pragma omp simd
          for (int64_t dj = 0; dj < BLOCK_j; dj++) {
            totals[dj] += (double)sums[dj];
            sums[dj] = 0.0f;
          }
          due += RUN;
        }
      }
      if (due != RUN) {
        #pragma omp simd
        for (int64_t dj = 0; dj < BLOCK_j; dj++) {
          totals[dj] += (double)sums[dj];
          sums[dj] = (float)totals[dj];
        }
      }
      /* Write the block. */
      #pragma omp simd
      for (int64_t dj = 0; dj < BLOCK_j; dj++) {
        C[i * C_stride0 + (j_begin + dj)] = sums[dj];
      }
    }
  }
  return 0;
}
