// A storm of OpenMP data operations: data_storm data COUNT.
#include <stdlib.h>

enum { FIELDS = 7, LENGTH = 16 };
static double fields[FIELDS][LENGTH];

int main(int count, char **words) {
  if (count != 3) return 2;
  // Each round is two target constructs around an allocation, two transfers and a delete: 12 events.
  for (long i = 0; i < atol(words[2]) / 12; i++) {
    double *field = fields[i % FIELDS];
#pragma omp target data map(tofrom : field[0 : LENGTH - i % FIELDS])
    field[0]++;
  }
  // The runtime starts its devices only for a program that has a kernel.
#pragma omp target map(tofrom : fields)
  fields[0][0]++;
}
