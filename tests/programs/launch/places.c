// Prints whether two threads run on the same processor.
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>

int main(void) {
  int cpu[2];
#pragma omp parallel num_threads(2)
  cpu[omp_get_thread_num()] = sched_getcpu();
  printf("%s\n", cpu[0] == cpu[1] ? "together" : "apart");
}
