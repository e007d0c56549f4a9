// Built twice, with two names for FUNCTION, so that both libraries have a region at the same offset.
#include <unistd.h>

void FUNCTION(void) {
#pragma omp parallel num_threads(2)
  usleep(100);
}

void (*run)(void) = FUNCTION;
