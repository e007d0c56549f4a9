// Each rank runs a region, and marks the moments before and after a barrier that the last rank is late for.
#include <mpi.h>
#include <otrace.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // So that the ranks' traces begin at different times, and out of order.
  usleep(20000 * (3 - rank));
#pragma omp parallel num_threads(2)
  usleep(1000);
  otrace_mark("before");
  MPI_Barrier(MPI_COMM_WORLD);
  otrace_mark("after");
  if (!rank) puts("done");
  MPI_Finalize();
}
