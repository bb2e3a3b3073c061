#include <stdbool.h>
#include <stdint.h>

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

/* Sorts n distinct coordinates; row has room for 2n. Short rows go by rank. Long ones go through a bitmap if they lie
   close together, and otherwise a byte at a time. */
static void sort_row(int32_t *restrict row, int64_t n) {
  enum { SHORT_ROW = 128, WORDS = 4096 };
  int64_t sorted = 1;
  while (sorted < n && row[sorted - 1] < row[sorted]) sorted++;
  if (sorted >= n) return;
  int32_t *from = row, *to = row + n, bits = 0, low = row[0], high = row[0];
  if (n <= SHORT_ROW) {
    for (int64_t p = 0; p < n; p++) {
      int32_t rank = 0;
      for (int64_t q = 0; q < n; q++) rank += row[q] < row[p];
      to[rank] = row[p];
    }
    from = to;
  } else {
    for (int64_t p = 0; p < n; p++) {
      bits |= row[p] ^ row[0];
      low = row[p] < low ? row[p] : low, high = row[p] > high ? row[p] : high;
    }
    const int64_t words = (high - low) / 64 + 1;
    if (words <= 2 * n && words <= WORDS) {
      uint64_t marks[words];
      for (int64_t word = 0; word < words; word++) marks[word] = 0;
      for (int64_t p = 0; p < n; p++) marks[(row[p] - low) >> 6] |= (uint64_t)1 << ((row[p] - low) & 63);
      for (int64_t word = 0, p = 0; word < words; word++)
        for (uint64_t left = marks[word]; left; left &= left - 1) row[p++] = low + 64 * word + __builtin_ctzll(left);
      return;
    }
    for (int shift = 0; bits >> shift; shift += 8) {
      uint32_t start[257] = {0};
      for (int64_t p = 0; p < n; p++) start[(from[p] >> shift & 255) + 1]++;
      for (int byte = 0; byte < 256; byte++) start[byte + 1] += start[byte];
      for (int64_t p = 0; p < n; p++) to[start[from[p] >> shift & 255]++] = from[p];
      int32_t *done = to;
      to = from, from = done;
    }
  }
  if (from != row) for (int64_t p = 0; p < n; p++) row[p] = from[p];
}

/* C(i, j) = sum(k, A(i, k) * B(k, j))
   A is csr. Its coordinates must be sorted, unique and in range.
   B is csr. Its coordinates must be sorted, unique and in range.
   The result is csr. This returns how many entries it has, and stores up to capacity of them.
   The counts must start as 0; their running total is the result's pos.
   The workspace must hold a row of 0, and its companions 0; row needs twice that length.
   A call covers i from begin up to end, so that threads can share the range. */
int64_t compute_C(int64_t begin, int64_t end, int64_t n_k, int64_t A_entries,
    int64_t capacity, const int32_t *restrict A_crd,
    const int32_t *restrict A_pos, const double *restrict A_vals,
    const int32_t *restrict B_pos, const int32_t *restrict B_crd,
    const double *restrict B_vals, bool *restrict in_row,
    double *restrict workspace, int32_t *restrict row,
    int32_t *restrict C_crd, double *restrict C_vals,
    int32_t *restrict C_count) {
  enum { ENTRIES_AHEAD = 8 };
  enum { LINE_BYTES = 64 };
  int64_t n = 0;
  for (int64_t i = begin; i < end; i++) {
    int64_t row_start = n;
    int64_t row_length = 0;
    read_ahead(&A_crd[A_pos[i]]);
    read_ahead(&A_vals[A_pos[i]]);
    for (int64_t p = A_pos[i]; p < A_pos[i + 1]; p++) {
      int64_t k = A_crd[p];
      /* Fetch the rows that later iterations select. */
      int64_t k_later = A_crd[min(p + ENTRIES_AHEAD * 2, A_entries - 1)];
      if (k_later >= 0 && k_later < n_k) {
        prefetch(&B_pos[k_later], 1);
      }
      int64_t k_later2 = A_crd[min(p + ENTRIES_AHEAD, A_entries - 1)];
      if (k_later2 >= 0 && k_later2 < n_k) {
        prefetch(&B_crd[B_pos[k_later2]], LINE_BYTES);
        prefetch(&B_vals[B_pos[k_later2]], LINE_BYTES * 2);
      }
      for (int64_t pB = B_pos[k]; pB < B_pos[k + 1]; pB++) {
        int64_t j = B_crd[pB];
        double value = A_vals[p] * B_vals[pB];
        /* Add the term into the row's workspace, and list the column if it is new. */
        row[row_length] = j;
        row_length += !in_row[j];
        in_row[j] = true;
        workspace[j] += value;
      }
    }
    /* Append the row in order, and leave the workspace clean. */
    sort_row(row, row_length);
    for (int64_t q = 0; q < row_length; q++) {
      int64_t column = row[q];
      if (n < capacity) {
        C_crd[n] = column;
        C_vals[n] = workspace[column];
      }
      n++;
      workspace[column] = 0.0;
      in_row[column] = false;
    }
    C_count[i] = n - row_start;
  }
  return n;
}
