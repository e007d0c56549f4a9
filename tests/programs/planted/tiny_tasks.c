/* Tasks that do next to nothing. */
#include "planted.h"

int main(int argc, char **argv) {
  int large = repaired(argc, argv), tasks = large ? 20 : 200000;
#pragma omp parallel num_threads(2)
#pragma omp for
  for (int task = 0; task < tasks; task++) {
#pragma omp task
    if (large) work(20);
  }
  printf("{\"tasks\": %d}\n", tasks);
}
