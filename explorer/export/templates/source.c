{{ title }}

/* First come the loops, which the compiler made, and then the routines that serve them. Each statement has a function
   that works out its sizes, checks them, allocates and calls its loops. The program itself is at the end. */

/* As in NumPy, integers wrap around, and a product is rounded before it is added. Clang needs -fwrapv for the first. */
#if defined __clang__
#pragma STDC FP_CONTRACT OFF
#elif defined __GNUC__
#pragma GCC optimize("wrapv", "fp-contract=off")
#endif

/* The loops say what the program says, also where that is as odd as i >= i. */
#if defined __GNUC__
#pragma GCC diagnostic ignored "-Wtautological-compare"
#pragma GCC diagnostic ignored "-Wint-in-bool-context"
#endif

{{ kernels }}

/* ---- Routines ---- */

{% for header in headers %}
#include <{{ header }}.h>
{% endfor %}

#include "{{ name }}.h"

enum { MOST_MODES = {{ modes }}, MOST_BLOCKS = {{ blocks }}, NEGATIVE_POWER = {{ negative_power }} };
enum {
{% for status in statuses %}
  {{ status }} = {{ NAME }}_{{ status }},
{% endfor %}
};
#define LARGEST ((int64_t)1 << 62)
#define MOST_INDEX {{ most_index }}

typedef {{ name }}_index index_t;
typedef {{ name }}_level level;
typedef {{ name }}_tensor given_tensor;
typedef {{ name }}_allocator given_allocator;

/* A letter for each level: d is dense, s and u are compressed, c and q are singletons. Level l stores modes[l]. */
typedef struct {
  int order;
  const char *kinds;
  int modes[MOST_MODES];
} format;

typedef struct {
  const format *format;
  size_t item; /* the bytes of a value */
  int64_t shape[MOST_MODES];
  level levels[MOST_MODES];
  void *values;
  int64_t count;
} tensor;

/* One call: the blocks that it has allocated, and its way out if it fails. */
typedef struct {
  given_allocator allocator;
  void *live[MOST_BLOCKS];
  jmp_buf escape;
  int status;
  const char *why;
} context;

static void *system_allocate(void *user, size_t bytes) { return (void)user, malloc(bytes); }
static void system_release(void *user, void *block) { (void)user, free(block); }
static const given_allocator SYSTEM = {system_allocate, system_release, NULL};

{{ routines }}

/* ---- The program ---- */

{{ driver }}

static void attempt(context *run, const {{ name }}_inputs *in, {{ name }}_results *out) {
  if (!setjmp(run->escape)) program(run, in, out);
}

int {{ name }}_run(const {{ name }}_inputs *in, {{ name }}_results *out, const {{ name }}_allocator *allocator) {
  context run = {.allocator = allocator ? *allocator : SYSTEM};
  {{ name }}_results results = {0};
  attempt(&run, in, &results);
  for (int k = 0; k < MOST_BLOCKS; k++) {
    if (run.live[k]) run.allocator.release(run.allocator.user, run.live[k]);
  }
  results.error = run.why;
  *out = results;
  return run.status;
}

void {{ name }}_free({{ name }}_results *out, const {{ name }}_allocator *allocator) {
{% for field in freed %}
  release_given(allocator ? allocator : &SYSTEM, &out->{{ field }});
{% else %}
  (void)out, (void)allocator;
{% endfor %}
}
