/* The main of tests/exported.py, which defines READ and WRITE. Each array has a block of exactly its size. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tested.h"

enum { MOST_FAILURES = 100 };
static tested_inputs in;
static tested_results out;
static long asked, held, failing = -1;

static void *allocate(void *user, size_t bytes) {
  assert(user == &held && bytes);
  if (asked++ == failing || bytes > 1 << 30) return NULL;
  held++;
  return memset(malloc(bytes), 0xfe, bytes);
}

static void release(void *user, void *block) {
  assert(user == &held && block);
  held--;
  free(block);
}

void read_bytes(void *to, size_t bytes) { assert(fread(to, 1, bytes, stdin) == bytes); }
void write_bytes(const void *from, size_t bytes) { assert(!bytes || fwrite(from, 1, bytes, stdout) == bytes); }

static void *read_array(int64_t *length, size_t item) {
  read_bytes(length, sizeof *length);
  void *array = *length ? malloc(*length * item) : NULL;
  if (array) read_bytes(array, *length * item);
  return array;
}

static void write_array(const void *array, int64_t length, size_t item) {
  write_bytes(&length, sizeof length);
  write_bytes(array, length * item);
}

void read_tensor(tested_tensor *t, int order, size_t item) {
  read_bytes(t->shape, order * sizeof *t->shape);
  for (int l = 0; l < order; l++) {
    t->levels[l].pos = read_array(&t->levels[l].pos_length, sizeof(tested_index));
    t->levels[l].crd = read_array(&t->levels[l].crd_length, sizeof(tested_index));
  }
  t->values = read_array(&t->count, item);
}

void write_tensor(const tested_tensor *t, int order, size_t item) {
  write_bytes(t->shape, order * sizeof *t->shape);
  for (int l = 0; l < order; l++) {
    write_array(t->levels[l].pos, t->levels[l].pos_length, sizeof(tested_index));
    write_array(t->levels[l].crd, t->levels[l].crd_length, sizeof(tested_index));
  }
  write_array(t->values, t->count, item);
}

/* The results that count come last, so that a run which changed an input would show. */
int main(void) {
  const tested_allocator allocator = {allocate, release, &held};
  READ
  tested_run(&in, &out, &allocator);
  tested_free(&out, &allocator);
  assert(!held);
  for (long made = asked, k = 0; k < made; k += 1 + made / MOST_FAILURES) {
    asked = 0, failing = k;
    assert(tested_run(&in, &out, &allocator) == TESTED_NO_MEMORY && out.error && !held);
  }
  failing = -1;
  const int32_t status = tested_run(&in, &out, &allocator);
  write_bytes(&status, sizeof status);
  if (status) {
    fputs(out.error, stdout);
  } else {
    assert(!out.error);
    WRITE
  }
  tested_free(&out, &allocator);
  assert(!held);
  return 0;
}
