// A loaded machine stretches any sleep, so a program times its own. A span must last no less than the
// time taken inside it, and no more than the time taken around it.
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static inline long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

// Sleeps, and returns how many nanoseconds that took.
static inline long long nap(int millis) {
  long long start = now();
  usleep(1000 * millis);
  return now() - start;
}

static inline void report(const char *span, long long inside, long long started) {
  printf("%s=%lld %lld\n", span, inside, now() - started);
}
