{{ title }}

#ifndef {{ NAME }}_EXPORT_H
#define {{ NAME }}_EXPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  {{ NAME }}_OK,
{% for status, meaning in statuses.items() %}
  {{ NAME }}_{{ status }}, /* {{ meaning }} */
{% endfor %}
};

typedef {{ index }} {{ name }}_index;

/* A compressed level lists the coordinates under position p of the level above in crd, from pos[p] up to pos[p + 1].
   A singleton level has one coordinate for each such position, and no pos. A dense level has neither array.
   Entries are sorted by their coordinates, level by level, and none repeats. */
typedef struct {
  const {{ name }}_index *pos;
  int64_t pos_length;
  const {{ name }}_index *crd;
  int64_t crd_length;
} {{ name }}_level;

/* There is a value for each position of the last level, so those of a dense tensor are contiguous. */
typedef struct {
  int64_t shape[{{ modes }}];
  {{ name }}_level levels[{{ modes }}];
  const void *values;
  int64_t count; /* of the values */
} {{ name }}_tensor;

/* allocate gives a block that is aligned as malloc's are, or NULL. */
typedef struct {
  void *(*allocate)(void *user, size_t bytes);
  void (*release)(void *user, void *block);
  void *user;
} {{ name }}_allocator;

typedef struct {
{% for line in inputs %}
  {{ line }}
{% else %}
  char nothing; /* The program has no inputs. */
{% endfor %}
} {{ name }}_inputs;

typedef struct {
{% for line in results %}
  {{ line }}
{% endfor %}
  const char *error; /* NULL, or what went wrong, in static memory */
} {{ name }}_results;

/* Runs the program on the calling thread, and returns {{ NAME }}_OK or an error. It checks the inputs, which may have
   any sizes, and never changes them. The results share no memory with them. After an error nothing stays allocated.
   With NULL for the allocator it uses malloc and free. */
int {{ name }}_run(const {{ name }}_inputs *in, {{ name }}_results *out, const {{ name }}_allocator *allocator);

/* Releases each array of the results. */
void {{ name }}_free({{ name }}_results *out, const {{ name }}_allocator *allocator);

#ifdef __cplusplus
}
#endif

#endif
