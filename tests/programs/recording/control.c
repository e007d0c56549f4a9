// omp_control_tool, with pauses that begin and end inside regions, tasks, locks and waits.
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void control(int command) { printf("%d ", omp_control_tool(command, 0, NULL)); }

static void await(atomic_int *step, int value) {
  while (*step < value) usleep(100);
}

// The worker hears of this region's end only at the next fork, which is after the pause.
static void between_regions(void) {
#pragma omp parallel num_threads(2) // @before
  usleep(100);
  control(omp_control_tool_pause);
#pragma omp parallel num_threads(2) // @unseen
  usleep(100);
  control(omp_control_tool_start);
}

static void across_regions(void) {
  atomic_int step = 0;
#pragma omp parallel num_threads(2) // @left
  if (step++, await(&step, 2), !omp_get_thread_num()) control(omp_control_tool_pause);
#pragma omp parallel num_threads(2) // @entered
  if (step++, await(&step, 4), !omp_get_thread_num()) control(omp_control_tool_start);
}

// The worker begins to wait for the lock during the pause, and has it only afterwards.
static void in_task_and_lock(void) {
  atomic_int step = 0;
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel num_threads(2) // @locking
  if (omp_get_thread_num()) {
    step++;
    await(&step, 2);
    step++;
    omp_set_lock(&lock); // @second
    omp_unset_lock(&lock);
  } else {
#pragma omp task if (0) shared(step, lock) // @task
    {
      omp_set_lock(&lock); // @first
      await(&step, 1);
      control(omp_control_tool_pause);
      step++;
      await(&step, 3);
      usleep(200000);
      control(omp_control_tool_start);
      omp_unset_lock(&lock);
    }
  }
}

int main(void) {
  between_regions();
  across_regions();
  in_task_and_lock();
  control(omp_control_tool_flush);
  // The trace alone must have it all by now, without the rings.
  if (system("cp run.bin flushed")) return 1;
  control(64);
#pragma omp parallel num_threads(1) // @last
  control(omp_control_tool_end);
  control(omp_control_tool_start);
#pragma omp parallel num_threads(2) // @unseen
  usleep(100);
}
