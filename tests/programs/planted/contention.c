/* Two threads do their work while holding one lock. */
#include "planted.h"

int main(int argc, char **argv) {
  long waited = 0;
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel num_threads(2) reduction(+ : waited)
  for (int step = 0; step < 4; step++) {
    if (repaired(argc, argv)) work(50);
    long asked = now();
    omp_set_lock(&lock);
    waited += now() - asked;
    if (!repaired(argc, argv)) work(50);
    omp_unset_lock(&lock);
  }
  printf("{\"waited\": %ld}\n", waited);
}
