/* A range of many short regions, then one of a region that takes as many milliseconds as the first
 * argument says. With a second argument, it is killed at the end. */
#include <signal.h>

#include "otrace.h"
#include "planted.h"

int main(int argc, char **argv) {
  otrace_range_begin("chatter");
  for (int step = 0; step < 500; step++) {
#pragma omp parallel num_threads(2)
    now();
  }
  otrace_range_end();
  otrace_range_begin("solve");
#pragma omp parallel num_threads(2)
  work(atol(argv[1]));
  otrace_range_end();
  if (argc > 2) raise(SIGKILL);
}
