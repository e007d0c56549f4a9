// Enough events on each thread to fill several chunks of an OTF2 archive, in flat and nested teams.
#include <omp.h>

int main(void) {
  int sum = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
  {
    for (int step = 0; step < 2500; step++) {
#pragma omp task
#pragma omp atomic
      sum++;
#pragma omp critical
      step += 0;
#pragma omp barrier
    }
    for (int step = 0; step < 5; step++) {
#pragma omp parallel num_threads(2)
#pragma omp atomic
      sum++;
    }
  }
  return sum != 5020;
}
