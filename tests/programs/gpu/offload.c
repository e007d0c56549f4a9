// OpenMP offload on a real GPU, for scripts/gpu-check: four kernels and three transfers.
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 1 << 22 };

static void relax(double *field) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < SIZE; i++)
    for (int round = 0; round < 2000; round++) field[i] = 0.5 * field[i] + 1;
}

static void shift(double *field) {
#pragma omp target teams distribute parallel for nowait
  for (int i = 0; i < SIZE; i++) field[i] += 1;
#pragma omp taskwait
}

int main(void) {
  double *field = calloc(SIZE, sizeof *field);
#pragma omp target data map(tofrom : field[0 : SIZE])
  {
    for (int step = 0; step < 3; step++) relax(field);
#pragma omp target update from(field[0 : SIZE])
    shift(field);
  }
  printf("%g\n", field[0]);
  free(field);
}
