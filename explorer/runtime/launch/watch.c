/* What a kernel calls every few million operations, and a sweep between chunks, to learn whether it should stop. */
#include <stdint.h>
#include <time.h>

/* Each thread of a job has one. The kernel itself uses only the first word. */
typedef struct {
  void *look;
  volatile int64_t *stop;
  int64_t limit;           /* on the entries of one chunk; 0 for none */
  int (*attend)(void *job); /* Python's, for the calling thread alone */
  void *job;
  int64_t attended;        /* when it last ran */
} watch;

/* Python handles signals only while it runs, so it gets a turn twenty times a second. */
int64_t look(watch *own, int64_t made) {
  if (own->attend) {
    const int64_t now = clock();
    if (!own->attended || now < own->attended) own->attended = now;
    if (now - own->attended > CLOCKS_PER_SEC / 20) {
      own->attended = now;
      if (own->attend(own->job)) *own->stop = 1;
    }
  }
  return *own->stop || (own->limit && made > own->limit);
}
