// The primary thread runs each task inside its region's last barrier, while the worker is kept away.
#include <omp.h>

static _Atomic int done;

#define ON_PRIMARY(round)       \
  if (omp_get_thread_num() > 0) \
    while (done < round);       \
  else

int main(void) {
#pragma omp parallel num_threads(2)
  ON_PRIMARY(1) {
#pragma omp task
    {
#pragma omp taskwait
#pragma omp taskwait
      done++;
    }
  }
#pragma omp parallel num_threads(2)
  ON_PRIMARY(2) {
#pragma omp task
    {
#pragma omp task
      done++;
    }
  }
}
