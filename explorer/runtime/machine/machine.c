/* Runs a tape: groups of compiled routines, jumps, and returns to Python. Threads share a group's range in parts.
   tape.py lays the structs out, and every field is one 64-bit word. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#ifndef _WIN32
#include <sched.h>
#endif

typedef int64_t routine(const int64_t *sizes, void **buffers, int64_t begin, int64_t end);

/* As in watch.c. */
typedef struct watch {
  int64_t (*look)(struct watch *, int64_t);
  int64_t *stop, limit; /* stop[1] counts the parts that are done */
  void *attend, *job;
  int64_t attended;
} watch;

/* The address in a slot of the table, plus an offset, plus a stride for each part. Slot -1 is the thread's watch. */
typedef struct { int64_t slot, offset, stride; } reference;
typedef struct { routine *run; reference sizes, made; int64_t count; const reference *buffers; } member;
/* A sparse operand whose first level the range walks: value t stands for its coordinate origin + step * t. */
typedef struct { int64_t width, step; reference origin, top, length, pos; } guide;
/* Each member runs on a strip of the range before the next strip starts, so that they meet in the cache. */
typedef struct { reference length; int64_t parts, strip, work, counted, count; const member *members; guide guide; } group;
typedef struct { int64_t kind; reference flag; int64_t target; const group *group; } instruction;
enum { RUN, JUMP_UNLESS, PYTHON_IF, END };
enum { FINISHED, IN_PYTHON, FAILED, STOPPED };

/* The start of a run's arena. The table of addresses follows, and its slot 0 holds the arena's own. */
typedef struct { int64_t at; const member *failed; int64_t code; char *table[]; } state;

enum { LINE = 8, SEATS = 256 };
typedef struct { state *state; const group *group; watch *watch; int64_t length, parts, threads; } job;
/* Python's helper threads wait in `serve` for a job to open. There is one crew, and one caller has it at a time. */
typedef struct {
  int64_t recalls, called;
  int (*wake)(int64_t missing, int64_t helpers); /* Python's. It fails only on Ctrl-C, and may then have woken none. */
  int64_t taken, gap[LINE], open;
  job job;
  int64_t gap2[LINE], active, gap3[LINE], seated[SEATS], next[SEATS][2 * LINE];
} crew;

typedef struct { const instruction *instructions; crew *crew; int64_t image, slots, count; const int64_t *given; } tape;

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_SEQ_CST)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_SEQ_CST)
#define ADD(word, value) __atomic_fetch_add(&(word), value, __ATOMIC_SEQ_CST)

static bool change(int64_t *word, int64_t from, int64_t to) {
  return __atomic_compare_exchange_n(word, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static inline void *address(const state *own, reference to) { return own->table[to.slot] + to.offset; }

/* Cuts */

static inline int64_t item(const void *array, int64_t width, int64_t at) {
  return width == 4 ? ((const int32_t *)array)[at] : ((const int64_t *)array)[at];
}

typedef struct { int64_t width, origin, step, length; const void *top, *pos; } entries;

/* The entries under first-level coordinates below this one. `pos` may be corrupt, so this is only a hint. */
static double before(const entries *own, int64_t coordinate) {
  int64_t place = own->top ? 0 : coordinate, end = own->length;
  while (own->top && place < end) {
    const int64_t middle = (place + end) >> 1;
    if (item(own->top, own->width, middle) < coordinate) place = middle + 1;
    else end = middle;
  }
  return own->pos ? item(own->pos, own->width, place) : place;
}

/* Where a part of [0, end) starts. Three quarters of its share is reckoned in entries, and the rest in iterations.
   Bisection never puts a later part first, whatever the entries say. */
static int64_t cut(const entries *own, int64_t part, int64_t parts, int64_t end) {
  if (part == 0 || part == parts) return part ? end : 0;
  if (!own->width) return end / parts * part + end % parts * part / parts;
  const int64_t origin = own->origin + (own->step < 0);
  const double first = before(own, origin), total = before(own, origin + own->step * (end - 1) + (own->step > 0 ? 1 : -1)) - first;
  int64_t low = 0, high = end;
  double below = 0, above = parts;
  while (high - low > 1 && above - below > 0.125) {
    const int64_t t = low + (high - low) / 2;
    const double even = (double)t / end, passed = before(own, origin + own->step * t) - first;
    const double share = parts * (total ? 0.75 * passed / total + 0.25 * even : even);
    if (share < part) low = t, below = share;
    else high = t, above = share;
  }
  return part - below < above - part ? low : high;
}

/* For Python: sizes and buffers hold the fields of `entries`, and then the room for the cuts. */
int64_t cuts(const int64_t *sizes, void **buffers, int64_t parts, int64_t end) {
  const entries own = {sizes[0], sizes[1], sizes[2], sizes[3], buffers[0], buffers[1]};
  for (int64_t part = 0; part <= parts; part++) ((int64_t *)buffers[2])[part] = cut(&own, part, parts, end);
  return 0;
}

/* Groups */

enum { LEAST_WORK = 1 << 10, WORK_PER_LOOK = 1 << 18, INTERRUPTED = 1, BY_FAILURE = 2 };

/* Kernels look at the watch only when one call runs long, so many short ones are counted here. */
static inline bool stopped(watch *own, int64_t *debt, int64_t work) {
  if ((*debt += work > LEAST_WORK ? work : LEAST_WORK) < WORK_PER_LOOK) return __atomic_load_n(own->stop, __ATOMIC_RELAXED);
  *debt = 0;
  return own->look(own, 0);
}

static inline bool call(state *own, const member *next, watch *seen, int64_t part, int64_t begin, int64_t end) {
  void *buffers[next->count + 1];
  for (int64_t k = 0; k < next->count; k++) {
    const reference to = next->buffers[k];
    buffers[k] = to.slot < 0 ? (void *)seen : (char *)address(own, to) + to.stride * part;
  }
  const int64_t made = next->run(address(own, next->sizes), buffers, begin, end);
  if (made >= 0 && next->made.slot >= 0) *(int64_t *)((char *)address(own, next->made) + next->made.stride * part) = made;
  if (made < 0 && change(seen->stop, 0, BY_FAILURE)) own->failed = next, own->code = made;
  return made >= 0;
}

static bool run_part(const job *shared, watch *seen, int64_t *debt, int64_t part) {
  const group *own = shared->group;
  int64_t begin = 0, end = shared->length;
  if (shared->parts > 1) {
    const guide *by = &own->guide;
    entries found = {by->width, by->width ? *(int64_t *)address(shared->state, by->origin) : 0, by->step};
    if (by->top.slot >= 0) found.top = address(shared->state, by->top), found.length = *(int64_t *)address(shared->state, by->length);
    if (by->pos.slot >= 0) found.pos = address(shared->state, by->pos);
    begin = cut(&found, part, shared->parts, end), end = cut(&found, part + 1, shared->parts, end);
  }
  do {
    const int64_t last = end - begin > own->strip ? begin + own->strip : end;
    for (int64_t k = 0; k < own->count; k++)
      if (!call(shared->state, own->members + k, seen, part, begin, last) || __atomic_load_n(seen->stop, __ATOMIC_RELAXED)) return false;
    if (stopped(seen, debt, own->work)) return false;
    begin = last;
  } while (begin < end);
  if (own->counted) __atomic_fetch_add(seen->stop + 1, 1, __ATOMIC_RELAXED);
  return true;
}

/* The crew */

static inline void relax(int64_t spins) {
#if defined __x86_64__
  __builtin_ia32_pause();
#elif defined __aarch64__
  __asm__ volatile("yield");
#endif
#ifndef _WIN32
  if (spins % 256 == 255) sched_yield(); /* The thread that is waited for may need this processor. */
#endif
}

/* The one that this thread is on. */
int64_t core(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
#ifdef __linux__
  int sched_getcpu(void);
  return sched_getcpu();
#else
  return -1;
#endif
}

/* Each thread starts on its own share of the parts, whose data it may still have in its cache, and then helps the next. */
static void work(crew *all, watch *seen, int64_t *debt, int64_t seat) {
  const job shared = all->job;
  for (int64_t k = 0; k < shared.threads; k++) {
    const int64_t share = (seat + k) % shared.threads, end = (share + 1) * shared.parts / shared.threads;
    for (int64_t part; LOAD(all->next[share][0]) < end && (part = ADD(all->next[share][0], 1)) < end;)
      if (!run_part(&shared, seen, debt, part)) return;
  }
}

/* A helper stays until it has had nothing to do for a moment, or Python recalls it. It then sleeps in Python. */
int64_t serve(const int64_t *sizes, void **buffers, int64_t recalls, int64_t unused) {
  enum { LINGER = CLOCKS_PER_SEC / 1000 }; /* of the whole process's time */
  crew *all = buffers[0];
  int64_t seat = 1, served = 0, idle = 0, debt = 0;
  while (!change(&all->seated[seat], 0, 1)) seat = seat % (SEATS - 1) + 1;
  for (int64_t spins = 0; LOAD(all->recalls) == recalls; spins++) {
    const int64_t open = LOAD(all->open);
    if (open & 1 && open != served) {
      ADD(all->active, 1);
      if (LOAD(all->open) == open && seat < all->job.threads) {
        work(all, &(watch){all->job.watch->look, all->job.watch->stop}, &debt, seat);
        idle = spins = 0;
      }
      ADD(all->active, -1);
      served = open;
    }
    relax(spins);
    if (spins % 256 == 255 && !idle) idle = clock();
    else if (spins % 256 == 255 && (uint64_t)(clock() - idle) > LINGER) break;
  }
  STORE(all->seated[seat], 0);
  if (ADD(all->called, -1) <= 0) ADD(all->called, 1);
  return 0;
}

static void run_group(const tape *program, state *own, const group *next, watch *seen, int64_t *debt, int64_t threads) {
  crew *all = program->crew;
  job shared = {own, next, seen, *(int64_t *)address(own, next->length), next->parts};
  shared.parts = shared.parts < shared.length ? shared.parts : shared.length > 1 ? shared.length : 1;
  shared.threads = threads < shared.parts ? threads : shared.parts;
  if (shared.threads < 2 || !change(&all->taken, 0, 1)) {
    for (int64_t part = 0; part < shared.parts && run_part(&shared, seen, debt, part); part++) {}
    return;
  }
  all->job = shared;
  for (int64_t k = 0; k < shared.threads; k++) all->next[k][0] = k * shared.parts / shared.threads;
  ADD(all->open, 1);
  const int64_t missing = shared.threads - 1 - LOAD(all->called);
  if (missing > 0) ADD(all->called, missing);
  if (missing > 0 && all->wake(missing, shared.threads - 1)) ADD(all->called, -missing), STORE(*seen->stop, INTERRUPTED);
  work(all, seen, debt, 0);
  ADD(all->open, 1);
  for (int64_t spins = 0; LOAD(all->active); spins++) {
    relax(spins);
    if (spins % 4096 == 4095) seen->look(seen, 0);
  }
  STORE(all->taken, 0);
}

/* The tape */

/* buffers holds the arena, the watch and the image that the arena starts as. The table there holds offsets. */
int64_t start(const int64_t *sizes, void **buffers, int64_t unused, int64_t threads) {
  const tape *program = (const tape *)sizes;
  state *own = memcpy(buffers[0], buffers[2], program->image);
  for (int64_t slot = 0; slot < program->slots; slot++) own->table[slot] = (char *)own + (intptr_t)own->table[slot];
  ((watch *)buffers[1])->attended = 0;
  return 0;
}

/* Goes on from where the run stands. */
int64_t resume(const int64_t *sizes, void **buffers, int64_t debt, int64_t threads) {
  const tape *program = (const tape *)sizes;
  state *own = buffers[0];
  watch *seen = buffers[1];
  for (int64_t at = own->at;;) {
    const instruction *next = program->instructions + at++;
    switch (next->kind) {
      case RUN:
        own->at = at;
        run_group(program, own, next->group, seen, &debt, threads);
        if (*seen->stop) return change(seen->stop, BY_FAILURE, 0) ? FAILED : STOPPED;
        break;
      case JUMP_UNLESS:
        at = *(bool *)address(own, next->flag) ? at : next->target;
        break;
      case PYTHON_IF:
        if (!*(bool *)address(own, next->flag)) break;
        own->at = at;
        return IN_PYTHON;
      case END:
        return FINISHED;
    }
  }
}

/* A whole run. The buffers after those of `start` go into the slots that the tape lists, unless one is 0. */
int64_t run(const int64_t *sizes, void **buffers, int64_t unused, int64_t threads) {
  const tape *program = (const tape *)sizes;
  start(sizes, buffers, 0, 0);
  for (int64_t k = 0; k < program->count; k++)
    if (program->given[k]) ((state *)buffers[0])->table[program->given[k]] = buffers[3 + k];
  return resume(sizes, buffers, 0, threads);
}
