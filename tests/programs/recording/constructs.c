// Every construct that libomp reports on the host. Threads shake hands, so that each run is the same.
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static void await(atomic_int *step, int value) {
  while (*step < value) usleep(100);
}

static void nested(void) {
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2) // @outer
  {
#pragma omp parallel num_threads(2) // @inner
    {
#pragma omp parallel num_threads(2) // @inactive
      usleep(100);
    }
  }
  omp_set_max_active_levels(1);
}

// The main thread makes the tasks and stays out of the way, so the worker runs them in its barrier.
static void diamond(void) {
  atomic_int step = 0;
  int a, b, c;
#pragma omp parallel num_threads(2) // @diamond
#pragma omp masked                  // @maker
  {
#pragma omp task depend(out : a) // @top
    await(&step, 1);
#pragma omp task depend(in : a) depend(out : b) // @left
    step++;
#pragma omp task depend(in : a) depend(inout : c) // @right
    step++;
#pragma omp task depend(in : b, c) // @bottom
    step++;
    step++;
    await(&step, 4);
  }
}

static void region_in_task(void) {
#pragma omp parallel num_threads(1) // @alone
#pragma omp task                    // @host
  {
#pragma omp parallel if (0) // @within
#pragma omp task final(1)   // @guest
    usleep(100);
#pragma omp task // @after
    usleep(100);
#pragma omp taskwait // @taskwait
  }
}

static void taskloops(void) {
#pragma omp parallel num_threads(1) // @taskloops
  {
#pragma omp taskloop num_tasks(2) // @grouped
    for (int i = 0; i < 4; i++) usleep(10);
#pragma omp taskloop num_tasks(1) nogroup // @ungrouped
    for (int i = 0; i < 4; i++) usleep(10);
  }
}

static void reduce(void) {
  int sum = 0;
#pragma omp parallel num_threads(2) // @reducing
#pragma omp for reduction(+ : sum)  // @sum
  for (int i = 0; i < 10; i++) sum += i;
  printf("sum=%d\n", sum);
}

static void in_order(void) {
#pragma omp parallel num_threads(2) // @ordering
  {
#pragma omp for ordered schedule(static, 1) // @turns
    for (int i = 0; i < 4; i++) {
#pragma omp ordered // @ordered
      printf("turn %d\n", i);
    }
#pragma omp critical // @critical
    usleep(100);
  }
}

static void doacross(void) {
#pragma omp parallel num_threads(2)            // @crossing
#pragma omp for ordered(1) schedule(static, 1) // @wave
  for (int i = 0; i < 3; i++) {
#pragma omp ordered depend(sink : i - 1)
    printf("wave %d\n", i);
#pragma omp ordered depend(source)
  }
}

static void chunks(void) {
#pragma omp parallel num_threads(2) // @sharing
  {
#pragma omp for schedule(dynamic, 3) // @dynamic
    for (int i = 0; i < 10; i++) usleep(10);
#pragma omp for schedule(guided) // @guided
    for (int i = 0; i < 7; i++) usleep(10);
#pragma omp sections // @sections
    {
      usleep(10);
#pragma omp section
      usleep(10);
    }
#pragma omp flush // @flush
  }
}

static void cancelled(void) {
#pragma omp parallel num_threads(2) // @cancelling
  {
#pragma omp for schedule(dynamic) // @doomed
    for (int i = 0; i < 1000; i++) {
#pragma omp cancel for // @cancel
    }
#pragma omp single // @afterwards
    usleep(100);
  }
}

static void warn(void) {
#pragma omp error at(execution) severity(warning) message("mind the gap") // @warning
}

int main(void) {
  nested();
  diamond();
  region_in_task();
  taskloops();
  reduce();
  in_order();
  doacross();
  chunks();
  cancelled();
  warn();
}
