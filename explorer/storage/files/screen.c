/* Tells whether every line of a block of text is blank or a row of plainly written numbers, 64 bytes at a time.

   A set of places has a bit for each byte. Every line has one cursor in such a set, and all of them move at once: adding
   the set of digits to the cursors carries each one past the digits that it stands on. A cursor that meets the wrong
   character is dropped, so the block is plain if all of them reach the end of their lines.

   LETTERS has a letter for each column: u for digits, i for a sign too, and f for any decimal number. */
#include <stdint.h>

#if defined(__AVX2__)
enum { LANES = 32 };
#else
enum { LANES = 16 };
#endif
enum { COLUMNS = sizeof LETTERS - 1, SUMS = 4 + 9 * COLUMNS };
typedef uint64_t places;
typedef signed char bytes __attribute__((vector_size(LANES), aligned(1), may_alias));
typedef char truths __attribute__((vector_size(LANES)));

static inline places bits(truths found) {
#if defined(__AVX2__)
  return (uint32_t)__builtin_ia32_pmovmskb256(found);
#elif defined(__SSE2__)
  return (uint32_t)__builtin_ia32_pmovmskb128(found);
#elif __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
  typedef places halves __attribute__((vector_size(LANES)));
  const halves own = (halves)found & 0x8040201008040201;
  return own[0] * 0x0101010101010101 >> 56 | own[1] * 0x0101010101010101 >> 56 << 8;
#else
  places all = 0;
  for (int lane = 0; lane < LANES; lane++) all |= (places)(found[lane] & 1) << lane;
  return all;
#endif
}

/* Each sum takes the next of the carries, which lead from these 64 bytes into the next. */
static inline places sum(places **carry, places a, places b) {
  places total, over = __builtin_add_overflow(a, b, &total);
  over += __builtin_add_overflow(total, **carry, &total);
  *(*carry)++ = over;
  return total;
}
static inline places past(places **carry, places at, places run) { return sum(carry, at, run) & ~run; }
static inline places step(places **carry, places at) {
  const places moved = at << 1 | **carry;
  *(*carry)++ = at >> 63;
  return moved;
}
static inline places maybe(places **carry, places at, places one) { return (at & ~one) | step(carry, at & one); }

/* buffers: the text, and two integers that receive the numbers of lines and of rows. Returns whether it is plain. */
int64_t screen(const int64_t *sizes, void **buffers, int64_t begin, int64_t length) {
  const char *text = buffers[0];
  int64_t *counts = buffers[1], lines = 0, rows = 0, empty = 0;
  places carries[SUMS] = {1};
  char last[64];
  for (int64_t offset = begin; offset < length; offset += 64) {
    const char *here = text + offset;
    if (length - offset < 64) {
      for (int k = 0; k < 64; k++) last[k] = k < length - offset ? here[k] : 0;
      here = last;
    }
    places digit = 0, blank = 0, newline = 0, carriage = 0, minus = 0, plus = 0, point = 0, e = 0, *carry = carries;
#pragma GCC unroll 4
    for (int k = 0; k < 64; k += LANES) {
      const bytes c = *(const bytes *)(here + k);
      digit |= bits((truths)((c >= '0') & (c <= '9'))) << k;
      blank |= bits((truths)((c == ' ') | (c == '\t'))) << k;
      newline |= bits((truths)(c == '\n')) << k;
      carriage |= bits((truths)(c == '\r')) << k;
      minus |= bits((truths)(c == '-')) << k;
      plus |= bits((truths)(c == '+')) << k;
      point |= bits((truths)(c == '.')) << k;
      e |= bits((truths)((c | 32) == 'e')) << k;
    }
    places at = step(&carry, newline);
    at = past(&carry, at, blank);
    empty += __builtin_popcountll(maybe(&carry, at, carriage) & newline);
#pragma GCC unroll 4
    for (int column = 0; column < COLUMNS; column++) {
      if (LETTERS[column] != 'u') at = maybe(&carry, at, minus);
      const places bare = at & point;
      at = past(&carry, at & digit, digit);
      if (LETTERS[column] == 'f') {
        at = maybe(&carry, at, point);
        at |= step(&carry, bare) & digit;
        at = past(&carry, at, digit);
        places exponent = step(&carry, at & e);
        exponent = maybe(&carry, exponent, plus | minus);
        at = (at & ~e) | past(&carry, exponent & digit, digit);
      }
      at = past(&carry, column + 1 < COLUMNS ? at & blank : at, blank);
    }
    rows += __builtin_popcountll(maybe(&carry, at, carriage) & newline);
    lines += __builtin_popcountll(newline);
  }
  counts[0] = lines, counts[1] = rows;
  return rows + empty == lines;
}
