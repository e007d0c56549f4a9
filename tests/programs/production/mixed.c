// Many regions with loops, nested tasks, locks and criticals, on three threads, inside one long range.
#include <omp.h>
#include <otrace.h>

static long fib(int n) {
  long a, b;
  if (n < 2) return n;
#pragma omp task shared(a)
  a = fib(n - 1);
#pragma omp task shared(b)
  b = fib(n - 2);
#pragma omp taskwait
  return a + b;
}

int main(int argc, char **argv) {
  omp_lock_t lock, lasting;
  long sum = 0;
  omp_init_lock(&lock);
  omp_init_lock(&lasting);
  otrace_range_begin("everything");
  omp_set_lock(&lasting);
  for (int round = atoi(argv[argc - 1]); round; round--) {
#pragma omp parallel num_threads(3)
    {
#pragma omp for schedule(dynamic)
      for (int i = 0; i < 24; i++) {
        omp_set_lock(&lock);
#pragma omp critical
        sum++;
        omp_unset_lock(&lock);
      }
#pragma omp single
      fib(10);
    }
  }
  omp_unset_lock(&lasting);
  otrace_range_end();
}
