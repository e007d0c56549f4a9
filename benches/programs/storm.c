// Storms of OpenMP events: storm KIND COUNT, where each thread makes about COUNT events.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local volatile long sink;

static void barriers(long events) {
#pragma omp parallel
  for (long i = 0; i < events / 2; i++) {
#pragma omp barrier
  }
}

// Constructs in random order, so that no stretch repeats another.
static void irregular(long events) {
#pragma omp parallel
  for (unsigned long i = 0, random = 1; i < events / 2; i++) {
    random = random * 6364136223846793005 + 1;
    if (random >> 62 == 0) {
#pragma omp taskwait
    } else if (random >> 62 == 1) {
#pragma omp masked
      sink++;
    } else {
#pragma omp barrier
    }
  }
}

static void tasks(long events) {
#pragma omp parallel
  for (long i = 0; i < events / 50; i++) {
    for (int j = 0; j < 16; j++) {
#pragma omp task
      sink++;
    }
#pragma omp taskwait
  }
}

static void regions(long events) {
  for (long i = 0; i < events / 4; i++) {
#pragma omp parallel
    sink++;
  }
}

// Threads never wait for each other here, so that a tool's cost on one is not counted on all.
// With `rate`, each keeps to that many events a second.
static void taskwaits(long events, double rate) {
#pragma omp parallel
  {
    double start = omp_get_wtime();
    for (long i = 0; i < events; i += 2) {
#pragma omp taskwait
      while (rate && omp_get_wtime() < start + i / rate) continue;
    }
  }
}

int main(int count, char **words) {
  if (count != 3) return fputs("usage: storm barriers|irregular|tasks|regions|taskwaits|paced COUNT\n", stderr), 2;
  long events = atol(words[2]);
  if (!strcmp(words[1], "barriers")) barriers(events);
  else if (!strcmp(words[1], "irregular")) irregular(events);
  else if (!strcmp(words[1], "tasks")) tasks(events);
  else if (!strcmp(words[1], "regions")) regions(events);
  else if (!strcmp(words[1], "taskwaits")) taskwaits(events, 0);
  else if (!strcmp(words[1], "paced")) taskwaits(events, 1e6);
  else return 2;
}
