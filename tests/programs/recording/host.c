// One region of two threads, with sleeps of known length.
#include <omp.h>

#include "stopwatch.h"

int main(void) {
  long long whole = now(), longest = 0;
#pragma omp parallel num_threads(2) // @region
  {
    int me = omp_get_thread_num();
    long long started = now(), inside = 0;
#pragma omp for schedule(static) nowait // @loop
    for (int i = 0; i < 4; i++) inside += nap(me ? 20 : 5);
    report(me ? "worker's loop" : "main loop", inside, started);
    if (me) longest = inside;
#pragma omp barrier // @barrier
    started = now();
#pragma omp masked // @masked
    inside = nap(10);
    if (!me) report("masked", inside, started);
  }
  report("region", longest, whole);
}
