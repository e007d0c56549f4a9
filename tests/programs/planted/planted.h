/* Each planted program has one fault, which the argument `repaired` removes.
 *
 * They sleep rather than spin, and print the times that they measured as JSON, so that a busy machine
 * changes the answer and the expectation alike. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline int repaired(int argc, char **argv) {
  return argc > 1 && !strcmp(argv[1], "repaired");
}

static inline long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* Returns the nanoseconds that it really took. */
static inline long work(long milliseconds) {
  long began = now();
  struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
  nanosleep(&time, NULL);
  return now() - began;
}
