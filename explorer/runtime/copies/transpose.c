/* Transposes a CSR or CSC matrix. INDEX is its index type, and SIZE its values' bytes. */
#include <stdint.h>

/* A transposition is a counting sort. Each part, a run of rows, has its own counter for every column. */
typedef struct { char bytes[SIZE]; } value;

int64_t count(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  const INDEX *pos = buffers[0], *crd = buffers[1];
  INDEX *counters = buffers[3];
  for (int64_t p = pos[begin], last = pos[end]; p < last; p++) counters[crd[p]]++;
  return 0;
}

int64_t place(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  const int64_t columns = sizes[0], parts = sizes[1];
  INDEX *counters = buffers[0], *pos = buffers[1], total = 0;
  for (int64_t column = 0; column < columns; column++) {
    pos[column] = total;
    for (int64_t part = 0; part < parts; part++) {
      INDEX own = counters[part * columns + column];
      counters[part * columns + column] = total;
      total += own;
    }
  }
  return pos[columns] = total;
}

int64_t scatter(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  const INDEX *restrict pos = buffers[0], *restrict crd = buffers[1];
  const value *restrict values = buffers[2];
  INDEX *restrict counters = buffers[3], *restrict new_crd = buffers[4];
  value *restrict new_values = buffers[5];
  const int64_t last = pos[end], ahead = 12;
  for (int64_t row = begin; row < end; row++) {
    for (int64_t p = pos[row]; p < pos[row + 1]; p++) {
      if (p + 2 * ahead < last) {
        __builtin_prefetch(counters + crd[p + 2 * ahead]);
        __builtin_prefetch(new_crd + counters[crd[p + ahead]], 1);
        __builtin_prefetch(new_values + counters[crd[p + ahead]], 1);
      }
      INDEX to = counters[crd[p]]++;
      new_crd[to] = row;
      new_values[to] = values[p];
    }
  }
  return 0;
}
