/* An array is mapped inside a loop: to the device, or with the argument `tofrom` both ways. */
#include "planted.h"

enum { LENGTH = 1 << 17, STEPS = 20 };
static double array[LENGTH];

int main(int argc, char **argv) {
  int both_ways = argc > 1 && !strcmp(argv[1], "tofrom");
  double sum = 0;
#pragma omp target data map(tofrom : array) if (repaired(argc, argv))
  for (int step = 0; step < STEPS; step++) {
    if (both_ways) {
#pragma omp target map(tofrom : array)
      array[step] += 1;
    } else {
#pragma omp target map(to : array) map(tofrom : sum)
      sum += array[step];
    }
  }
  printf("{\"bytes\": %zu, \"steps\": %d}\n", sizeof array, STEPS);
}
