// A thread of its own pauses and resumes 3,000 times while two others run all kinds of construct.
// With an argument, it runs them a fixed number of times within a single pause instead.
#include <omp.h>
#include <otrace.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int done;

static void step(void) {
  int x;
  otrace_range_begin("step");
#pragma omp parallel num_threads(2)
  {
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 2; i++) {
#pragma omp critical
      usleep(1);
    }
#pragma omp single nowait
    {
#pragma omp task depend(out : x)
#pragma omp parallel num_threads(1)
      usleep(1);
#pragma omp task depend(in : x) untied
      {
#pragma omp taskyield
      }
    }
  }
  otrace_range_end();
  usleep(1);
}

static void *flicker(void *unused) {
  for (int i = 0; i < 3000; i++) {
    otrace_pause();
    usleep(i % 7 * 40);
    otrace_resume();
    if (i % 3) usleep(1);
  }
  done = 1;
  return NULL;
}

int main(int argc, char **argv) {
  step();
  if (argc > 1) {
    otrace_pause();
    for (int i = 0; i < 500; i++) step();
    otrace_resume();
  } else {
    pthread_t thread;
    pthread_create(&thread, NULL, flicker, NULL);
    while (!done) step();
    pthread_join(thread, NULL);
  }
  step();
}
