// Data operations and a kernel on a device. It prints the addresses that the trace must have.
#include <omp.h>

#include "stopwatch.h"

static double in[1000], out[500];

int main(void) {
  int host = omp_get_initial_device();
  long long inside;
#pragma omp target enter data map(to : in) device(1) // @enter
  void *mirror = omp_get_mapped_ptr(in, 1);

  long long started = now();
#pragma omp target map(from : out, inside) device(1) // @kernel
  {
    for (int i = 0; i < 500; i++) out[i] = in[2 * i] + i;
    inside = nap(15);
  }
  report("kernel", inside, started);

#pragma omp target update from(in[10 : 5]) device(1) // @update
#pragma omp target exit data map(delete : in) device(1) // @exit

  void *block = omp_target_alloc(256, 2);            // @alloc
  omp_target_memcpy(block, out, 64, 16, 0, 2, host); // @memcpy
  omp_target_free(block, 2);                         // @free

  // Here one thread frees what another allocated.
  static void *volatile theirs;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num()) {
    nap(5);
    theirs = omp_target_alloc(77, 3);
  } else {
    while (!theirs) nap(1);
    omp_target_free(theirs, 3); // @theirs
  }

  printf("host=%d\nin=%lu\nout=%lu\n", host, (unsigned long)in, (unsigned long)out);
  printf("mirror=%lu\nblock=%lu\n", (unsigned long)mirror, (unsigned long)block);
  return out[499] != 499;
}
