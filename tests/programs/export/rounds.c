// Two threads run a loop, and the barrier after it, as many times as the argument says.
#include <stdlib.h>

int main(int argc, char **argv) {
  long rounds = argc > 1 ? atol(argv[1]) : 1;
  volatile int sink[2];
#pragma omp parallel num_threads(2)
  for (long round = 0; round < rounds; round++) {
#pragma omp for schedule(static)
    for (int i = 0; i < 2; i++) sink[i] = i;
  }
}
