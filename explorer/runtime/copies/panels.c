/* Copies tiles of a pitched surface into contiguous memory. SIZE, the bytes of an element, is defined before this. */
#include <stdint.h>

typedef struct { char bytes[SIZE]; } element; /* needs no alignment */
typedef struct { int64_t height, width, pitch, inner, y, x, rows, columns; } descriptor;

enum { BAND = 16, LONG_BAND = 128, LINE = 64 / SIZE };

#define MOVE(to, from, count) __builtin_memcpy(to, from, (count) * SIZE)

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
  return value < low ? low : value > high ? high : value;
}

/* Each routine copies `rows` by `count` elements to rows that are `stride` apart. */

/* Rows are contiguous. Moves of a constant size become vector loads and stores. */
static void runs(element *to, int64_t stride, const element *from, int64_t pitch, int64_t rows, int64_t count) {
  for (int64_t r = 0; r < rows; r++, to += stride, from += pitch) {
    int64_t c = 0;
    for (; c + LINE <= count; c += LINE) MOVE(to + c, from + c, LINE);
    for (; c + 4 <= count; c += 4) MOVE(to + c, from + c, 4);
    for (; c < count; c++) MOVE(to + c, from + c, 1);
  }
}

/* Columns are contiguous, or few. Four are read at a time, so that few cache lines are open whatever the stride. */
static void columns(element *to, int64_t stride, const element *from, int64_t pitch, int64_t inner, int64_t rows,
                    int64_t count) {
  int64_t c = 0;
  for (; c + 4 <= count; c += 4)
    for (int64_t r = 0; r < rows; r++) {
      const element *source = from + r * pitch + c * inner;
      element *target = to + r * stride + c;
      MOVE(target, source, 1);
      MOVE(target + 1, source + inner, 1);
      MOVE(target + 2, source + 2 * inner, 1);
      MOVE(target + 3, source + 3 * inner, 1);
    }
  for (; c < count; c++)
    for (int64_t r = 0; r < rows; r++) MOVE(to + r * stride + c, from + r * pitch + c * inner, 1);
}

static void gather(element *to, int64_t stride, const element *from, int64_t pitch, int64_t inner, int64_t rows,
                   int64_t count) {
  for (int64_t r = 0; r < rows; r++, to += stride, from += pitch)
    for (int64_t c = 0; c < count; c++) MOVE(to + c, from + c * inner, 1);
}

/* Rows `first` to `last` of tile `t`. What lies outside the surface becomes zero. */
static void band(const descriptor *d, const element *base, element *out, int64_t t, int64_t first, int64_t last,
                 int by_columns) {
  element *tile = out + t * d->rows * d->columns;
  int64_t x = d->x + t * d->columns;
  int64_t top = clamp(-d->y, first, last), bottom = clamp(d->height - d->y, top, last);
  int64_t left = clamp(-x, 0, d->columns), right = clamp(d->width - x, left, d->columns);
  int64_t rows = bottom - top, count = right - left;
  if (rows < last - first || count < d->columns)
    __builtin_memset(tile + first * d->columns, 0, (last - first) * d->columns * SIZE);
  if (!rows || !count) return;
  element *to = tile + top * d->columns + left;
  const element *from = base + (d->y + top) * d->pitch + (x + left) * d->inner;
  if (by_columns || count < 8) columns(to, d->columns, from, d->pitch, d->inner, rows, count);
  else if (d->inner == 1) runs(to, d->columns, from, d->pitch, rows, count);
  else gather(to, d->columns, from, d->pitch, d->inner, rows, count);
}

/* Tiles `begin` to `end` of those that lie side by side from the origin (y, x), in the order that memory favours. */
int64_t pack(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  const descriptor d = {sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], sizes[6], sizes[7]};
  const int by_columns = d.inner != 1 && __builtin_llabs(d.pitch) < __builtin_llabs(d.inner);
  const int64_t height = by_columns ? LONG_BAND : BAND, bands = (d.rows + height - 1) / height, tiles = end - begin;
  for (int64_t outer = 0; outer < (by_columns ? tiles : bands); outer++)
    for (int64_t inner = 0; inner < (by_columns ? bands : tiles); inner++) {
      int64_t t = begin + (by_columns ? outer : inner), first = (by_columns ? inner : outer) * height;
      band(&d, buffers[0], buffers[1], t, first, clamp(first + height, 0, d.rows), by_columns);
    }
  return 0;
}
