/* Runs a grid, a block at a time. The lanes of a block are coroutines, which meet at each shuffle and barrier.
   In a traced kernel they also meet at each access: those that wait earliest in the code go on together, as a warp's
   lanes do when their branches join. */

enum { WARP = 32, SECTOR = 32, STEP = 2 + WARP, MOST_THREADS = 1024, FUEL = 1 << 20 };
enum { FINISHED, RESTING, LOST_SHUFFLE, LOST_BARRIER, RACE, SPENT };
enum { TURN, ACCESS, PLAIN_STORE };

#if defined __x86_64__ || (defined __aarch64__ && !defined _WIN32)
typedef struct { void *resume, *stack, *frame; } context;

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa)) /* Or gcc would see which registers it leaves alone, and keep values there. */
#endif

/* The registers that a call must preserve count as overwritten, so the compiler saves them. */
static OPAQUE void transfer(context *from, context *to) {
#ifdef __x86_64__
  __asm__ volatile("leaq 1f(%%rip), %%rax; movq %%rax, (%0); movq %%rsp, 8(%0); movq %%rbp, 16(%0)\n"
                   "movq 8(%1), %%rsp; movq 16(%1), %%rbp; jmpq *(%1)\n1:"
                   : "+S"(from), "+D"(to)
                   :
                   : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1",
                     "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13",
                     "xmm14", "xmm15", "memory", "cc");
#else
  register context *x0 __asm__("x0") = from, *x1 __asm__("x1") = to;
  __asm__ volatile("adr x2, 1f\nmov x3, sp\nstp x2, x3, [%0]\nstr x29, [%0, 16]\n"
                   "ldp x16, x3, [%1]\nldr x29, [%1, 16]\nmov sp, x3\nbr x16\n1: hint 36"
                   : "+r"(x0), "+r"(x1)
                   :
                   : "x2", "x3", "x16", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30",
                     "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "memory", "cc");
#endif
}

static void prepare(context *own, void (*start)(void), char *stack, int64_t size) {
  char *top = (char *)((uintptr_t)(stack + size - 64) & ~(uintptr_t)15);
#ifdef __x86_64__
  top -= sizeof(void *); /* as after a call */
#endif
  *own = (context){(void *)start, top, 0};
}
#else
#include <ucontext.h>
typedef ucontext_t context;
static void transfer(context *from, context *to) { swapcontext(from, to); }
static void prepare(context *own, void (*start)(void), char *stack, int64_t size) {
  getcontext(own);
  own->uc_stack.ss_sp = stack, own->uc_stack.ss_size = size;
  makecontext(own, start, 0);
}
#endif

static struct lane { context context; int state, where, distance; uint32_t mask; uint64_t value; } lanes[MOST_THREADS], *lane;
static context scheduler, python, resting;
static int ending;
static struct emulator emulator;
static int64_t (*kernel)(const int64_t *, void **, int64_t, int64_t), *report; /* the line, the block and the thread */
static void **arguments;

/* A site has its order, its kind and the bytes of an element; its totals are instructions, lanes, sectors and bytes.
   A step has a site, a mask and each lane's position. */
static struct { int64_t (*sites)[3], (*totals)[4], *work, *steps, *kept, *owners, room, allowed, spent, barriers; } trace;

static uint64_t pause_lane(int reason, int where, uint64_t value, uint32_t mask, int distance) {
  struct lane *own = lane;
  own->state = reason, own->where = where, own->value = value, own->mask = mask, own->distance = distance;
  transfer(&own->context, &scheduler);
  return own->value;
}

/* Returns to Python, from whichever stack this is on, until `resume` is called. */
static bool rests(void) {
  transfer(&resting, &python);
  return true;
}

/* One coroutine serves a thread's number in every block. */
static void live(void) {
  for (;;) kernel((const int64_t *)&emulator, arguments, 0, 0), pause_lane(ENDED, 0, 0, 0, 0);
}

static int failed(int reason, struct lane *own) {
  report[0] = own->where, report[1] = emulator.block.x, report[2] = own - lanes;
  return reason;
}

/* Exchanges values among the lanes of each mask that are all there. */
static bool shuffled(struct lane *warp, int count) {
  bool any = false;
  for (int first = 0; first < count; first++) {
    if (warp[first].state != AT_SHUFFLE) continue;
    uint32_t mask = warp[first].mask, there = 0;
    uint64_t values[WARP];
    for (int k = 0; k < count; k++) {
      struct lane *own = warp + k;
      bool alike = own->state == AT_SHUFFLE && own->where == warp[first].where && own->mask == mask;
      if (alike && own->distance < WARP && mask >> (k ^ own->distance) & 1) there |= 1u << k, values[k] = own->value;
    }
    if (there != mask || !(there >> first & 1)) continue;
    for (int k = 0; k < count; k++)
      if (mask >> k & 1) warp[k].value = values[k ^ warp[k].distance], warp[k].state = READY;
    any = true;
  }
  return any;
}

static int distinct(const int64_t *values, int count) {
  int found = 0;
  for (int k = 0; k < count; k++) {
    int earlier = k - 1;
    while (earlier >= 0 && values[earlier] != values[k]) earlier--;
    found += earlier < 0;
  }
  return found;
}

/* Whether another thread has stored to the entry, with no barrier since. */
static bool is_a_race(struct lane *own) {
  int64_t *owner = trace.owners + 2 * (int64_t)own->value, thread = 1 + (int64_t)emulator.block.x * MOST_THREADS + (own - lanes);
  bool apart = (owner[0] - 1) / MOST_THREADS != emulator.block.x || owner[1] == trace.barriers;
  bool race = owner[0] && owner[0] != thread && apart;
  owner[0] = thread, owner[1] = trace.barriers;
  return race;
}

/* One instruction, for all the lanes that wait at this site. */
static int issued(struct lane *warp, int count, int site) {
  int64_t number = (warp - lanes) / WARP, size = trace.sites[site][2], places[WARP], sectors[WARP], step[STEP] = {site};
  int active = 0;
  for (int k = 0; k < count; k++) {
    if (warp[k].state != AT_ACCESS || warp[k].where != site) continue;
    if (trace.sites[site][1] == PLAIN_STORE && is_a_race(warp + k)) return failed(RACE, warp + k);
    step[1] |= (int64_t)1 << k, step[2 + k] = places[active] = warp[k].value, warp[k].state = READY;
    sectors[active] = places[active] * size & -SECTOR, active++;
  }
  trace.spent += active;
  if (trace.sites[site][1] == TURN) return FINISHED;
  int64_t *totals = trace.totals[site], *work = trace.work + emulator.block.x * ((emulator.threads.x + WARP - 1) / WARP) + number;
  totals[0]++, totals[1] += active, totals[2] += distinct(sectors, active), totals[3] += size * distinct(places, active);
  if (*work < trace.room)
    for (int k = 0; k < STEP; k++) ((volatile int64_t *)trace.steps)[(number * trace.room + *work) * STEP + k] = step[k];
  ++*work;
  return FINISHED;
}

/* Until each lane has ended or stands at a barrier. */
static int advanced(struct lane *warp, int count) {
  for (;;) {
    struct lane *earliest = 0, *shuffling = 0;
    for (int turn = 0; turn < count; turn++) {
      lane = warp + (emulator.block.x % 2 ? turn : count - 1 - turn); /* No kernel may count on an order. */
      if (lane->state == READY) emulator.thread.x = lane - lanes, transfer(&scheduler, &lane->context);
      if (lane->state == AT_SHUFFLE) shuffling = lane;
      if (lane->state == AT_ACCESS && (!earliest || trace.sites[lane->where][0] < trace.sites[earliest->where][0]))
        earliest = lane;
    }
    if (shuffling && shuffled(warp, count)) continue;
    if (!earliest) return shuffling ? failed(LOST_SHUFFLE, shuffling) : FINISHED;
    int outcome = issued(warp, count, earliest->where);
    if (outcome) return outcome;
  }
}

static int block(int threads) {
  int warps = (threads + WARP - 1) / WARP;
  for (;; trace.barriers++) {
    for (int k = 0; k < threads; k++) lanes[k].state = READY;
    for (int turn = 0; turn < warps; turn++) {
      int first = WARP * (emulator.block.x % 2 ? turn : warps - 1 - turn);
      int outcome = advanced(lanes + first, threads - first < WARP ? threads - first : WARP);
      if (outcome) return outcome;
    }
    struct lane *waiting = 0;
    for (int k = 0; k < threads; k++) waiting = lanes[k].state == AT_BARRIER ? lanes + k : waiting;
    if (!waiting) return FINISHED;
    for (int k = 0; k < threads; k++)
      if (lanes[k].state != AT_BARRIER || lanes[k].where != waiting->where) return failed(LOST_BARRIER, waiting);
  }
}

/* `kept` holds the numbers of the first warp that had work and of the longest, and then the steps of each. */
static void keep(int warps) {
  for (int number = 0; number < warps; number++) {
    int64_t warp = (int64_t)emulator.block.x * warps + number, length = trace.room * STEP;
    for (int which = 0; which < 2 && trace.work[warp]; which++) {
      if (trace.kept[which] >= 0 && (!which || trace.work[warp] <= trace.work[trace.kept[which]])) continue;
      trace.kept[which] = warp;
      for (int64_t k = 0; k < length; k++) ((volatile int64_t *)trace.kept)[2 + which * length + k] = trace.steps[number * length + k];
    }
  }
}

static void blocks(void) {
  int threads = emulator.threads.x, outcome = FINISHED;
  for (emulator.block.x = 0; emulator.block.x < emulator.blocks.x; emulator.block.x++) {
    if (trace.spent > trace.allowed) outcome = failed(SPENT, lanes);
    if (outcome || (outcome = block(threads))) break;
    if (trace.work) keep((threads + WARP - 1) / WARP);
    if ((emulator.fuel -= threads) <= 0) rests();
  }
  ending = outcome, rests();
}

int64_t resume(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  emulator.fuel = FUEL, transfer(&python, &resting);
  return ending;
}

/* sizes: the blocks, the threads, the bytes of a stack, the steps to keep of a warp, and the accesses to allow.
   There is a stack for each thread, and one more for the scheduler. */
int64_t start(const int64_t *sizes, void **buffers, int64_t begin, int64_t end) {
  int64_t threads = sizes[1], size = sizes[2];
  kernel = buffers[0], arguments = buffers[1], report = buffers[2];
  trace.sites = buffers[4], trace.totals = buffers[5], trace.work = buffers[6], trace.steps = buffers[7];
  trace.kept = buffers[8], trace.owners = buffers[9], trace.room = sizes[3], trace.allowed = sizes[4], trace.spent = 0;
  emulator.blocks.x = sizes[0], emulator.threads.x = threads, emulator.wait = pause_lane, emulator.rests = rests;
  for (int k = 0; k < threads; k++) prepare(&lanes[k].context, live, (char *)buffers[3] + k * size, size);
  prepare(&resting, blocks, (char *)buffers[3] + threads * size, size);
  return ending = RESTING;
}
