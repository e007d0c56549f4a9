// One parallel region of two threads. Then `exit N`, `raise N`, or `run COMMAND` in a shell.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
  threads++;
  printf("%d threads\n", threads);
  fflush(stdout);
  if (argc < 3) return 0;
  if (!strcmp(argv[1], "run")) return system(argv[2]) != 0;
  if (!strcmp(argv[1], "raise")) raise(atoi(argv[2]));
  return atoi(argv[2]);
}
