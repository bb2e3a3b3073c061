/* What a kernel and the emulator's scheduler both see. */
#include <stdbool.h>
#include <stdint.h>

enum { READY, AT_ACCESS, AT_SHUFFLE, AT_BARRIER, ENDED };

struct emulator {
  struct { unsigned x; } thread, block, threads, blocks;
  int64_t fuel; /* turns of loops, after which it `rests`, so that Python can notice Ctrl-C */
  bool (*rests)(void);
  /* Hands the processor back until this lane may go on. `where` is a line, or for an access its site. */
  uint64_t (*wait)(int reason, int where, uint64_t value, uint32_t mask, int distance);
};
