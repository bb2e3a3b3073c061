/* What a tape does between kernels. Each returns a negative number if Python has to look at the operands. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ROUTINE(name) int64_t name(const int64_t *sizes, void **buffers, int64_t begin, int64_t end)
#define WORD(k) (*(int64_t *)buffers[k])

/* Memory. sizes[0] is the size of an element. */

ROUTINE(copy) {
  memcpy((char *)buffers[0] + begin * sizes[0], (char *)buffers[1] + begin * sizes[0], (end - begin) * sizes[0]);
  return 0;
}

/* buffers[1] holds the element, repeated to make 64 bytes. */
ROUTINE(fill) {
  char *to = (char *)buffers[0] + begin * sizes[0], pattern[64];
  int64_t left = (end - begin) * sizes[0];
  memcpy(pattern, buffers[1], 64);
  for (; left >= 64; left -= 64, to += 64) memcpy(to, pattern, 64);
  if (left) memcpy(to, pattern, left);
  return 0;
}

/* sizes[0] pairs of words. */
ROUTINE(swap) {
  for (int64_t k = 0; k < 2 * sizes[0]; k += 2) {
    char held[8];
    memcpy(held, buffers[k], 8), memcpy(buffers[k], buffers[k + 1], 8), memcpy(buffers[k + 1], held, 8);
  }
  return 0;
}

/* Raises the flag in buffers[1] if a float is inf or nan. */
ROUTINE(flag_extremes) {
  int64_t found = 0;
  for (int64_t p = begin; p < end && sizes[0] == 4; p++) found |= !(~((uint32_t *)buffers[0])[p] & 0x7f800000);
  for (int64_t p = begin; p < end && sizes[0] == 8; p++) found |= !(~((uint64_t *)buffers[0])[p] & 0x7ff0000000000000);
  if (found) __atomic_store_n((bool *)buffers[1], true, __ATOMIC_RELAXED);
  return 0;
}

/* A sparse vector's pos ends at its number of entries. */
ROUTINE(close_vector) {
  if (sizes[0] == 4) ((int32_t *)buffers[0])[1] = WORD(1);
  else ((int64_t *)buffers[0])[1] = WORD(1);
  return 0;
}

/* Bounds, by Python's rules. */

ROUTINE(arithmetic) {
  const int64_t a = WORD(1), b = WORD(2);
  switch (sizes[0]) {
    case '+': return -__builtin_add_overflow(a, b, &WORD(0));
    case '-': return -__builtin_sub_overflow(a, b, &WORD(0));
    case '*': return -__builtin_mul_overflow(a, b, &WORD(0));
  }
  if (b == 0 || (b == -1 && a == INT64_MIN)) return -1;
  const bool rounded_up = a % b && (a < 0) != (b < 0);
  WORD(0) = sizes[0] == '/' ? a / b - rounded_up : a % b + rounded_up * b;
  return 0;
}

/* buffers[1] must lie from sizes[0] to sizes[1]. If it is negative, sizes[2] is added. */
ROUTINE(coordinate) {
  if (WORD(1) < sizes[0] || WORD(1) > sizes[1]) return -1;
  WORD(0) = WORD(1) + (WORD(1) < 0) * sizes[2];
  return 0;
}

/* The start and the stop of a slice, from its bounds. sizes holds the mode's size, the step, the length that the slice
   must have, and whether each bound is given. */
ROUTINE(window) {
  const int64_t size = sizes[0], step = sizes[1], back = step < 0;
  for (int side = 0; side < 2; side++) {
    const int64_t given = WORD(2 + side), bound = given + (given < 0) * size;
    if (sizes[3 + side] && (given < -size || given > size)) return -1;
    WORD(side) = !sizes[3 + side] ? (side == back ? 0 : size) - back : bound - (back && bound == size);
  }
  const int64_t width = back ? WORD(0) - WORD(1) : WORD(1) - WORD(0);
  return -((width > 0 ? (width - 1) / (back ? -step : step) + 1 : 0) != sizes[2]);
}

/* Loops. loops.py has the same fields. */

typedef struct { int64_t total, since_entry, pause, watched, going, left, next, step; } turns;

/* buffers[1] says whether the turn around the loop is watched. A `for` loop adds its start, stop and step. */
ROUTINE(enter) {
  turns *own = buffers[0];
  own->since_entry = 0, *(bool *)&own->watched = *(bool *)buffers[1];
  if (!sizes[0]) return 0;
  const bool back = WORD(4) < 0;
  const int64_t low = WORD(2 + back), high = WORD(3 - back);
  if (!(own->step = WORD(4))) return -1;
  own->next = WORD(2);
  own->left = low < high ? ((uint64_t)high - low - 1) / (back ? -(uint64_t)own->step : (uint64_t)own->step) + 1 : 0;
  return 0;
}

ROUTINE(next_value) {
  turns *own = buffers[0];
  if ((*(bool *)&own->going = own->left != 0)) WORD(1) = own->next, own->next += own->step, own->left--;
  return 0;
}

ROUTINE(count_turn) {
  turns *own = buffers[0];
  own->since_entry++, *(bool *)&own->watched = ++own->total == own->pause;
  return 0;
}

ROUTINE(require_turn) { return -!((turns *)buffers[0])->since_entry; }
