/* Two threads work 1:3. */
#include "planted.h"

int main(int argc, char **argv) {
  long mean = 0, most = 0;
  for (int step = 0; step < 3; step++) {
    long took[2];
#pragma omp parallel num_threads(2)
    {
      int me = omp_get_thread_num();
      took[me] = work(repaired(argc, argv) ? 80 : 40 + 80 * me);
    }
    mean += (took[0] + took[1]) / 2;
    most += took[0] > took[1] ? took[0] : took[1];
  }
  printf("{\"mean\": %ld, \"most\": %ld}\n", mean, most);
}
