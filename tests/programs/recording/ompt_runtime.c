// Stands in for the OpenMP runtimes that deliver what libomp does not. Each call has the type that
// omp-tools.h gives it. It prints the callbacks that the tool asks for.
//
// With the argument `old` it is a 5.0 runtime that refuses the EMI callbacks and sync_region.
#include <dlfcn.h>
#include <omp-tools.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ompt_callback_t callbacks[64];
static int is_old;

#define CALL_AS(type, event, ...)       \
  if (callbacks[ompt_callback_##event]) \
  ((ompt_callback_##type##_t)callbacks[ompt_callback_##event])(__VA_ARGS__)
#define CALL(event, ...) CALL_AS(event, event, __VA_ARGS__)
#define AT(address) ((void *)(address))

static ompt_set_result_t set_callback(ompt_callbacks_t event, ompt_callback_t callback) {
  printf("%d\n", event);
  if (is_old && event > ompt_callback_dispatch) return ompt_set_error;
  if (is_old && event == ompt_callback_sync_region) return ompt_set_never;
  if (event == ompt_callback_reduction) return ompt_set_impossible;
  callbacks[event] = callback;
  if (event == ompt_callback_work) return ompt_set_sometimes_paired;
  return event == ompt_callback_cancel ? ompt_set_sometimes : ompt_set_always;
}

static ompt_interface_fn_t lookup(const char *name) {
  if (!strcmp(name, "ompt_set_callback")) return (ompt_interface_fn_t)set_callback;
  return strcmp(name, "ompt_finalize_tool") ? NULL : abort;
}

static ompt_data_t region, task, target;

static void host(void) {
  const ompt_scope_endpoint_t both = ompt_scope_beginend;
  CALL(parallel_begin, &task, NULL, &region, 1, ompt_parallel_team, NULL);
  CALL(implicit_task, ompt_scope_begin, &region, &task, 1, 0, ompt_task_implicit);
  // OpenMP 6.0 has work 9 and dependences 34 and 35. Nobody has 99.
  for (int *kind = (int[]){ompt_work_workshare, ompt_work_scope, 9, 99, 0}; *kind; kind++)
    CALL(work, *kind, both, &region, &task, 0, NULL);
  CALL(masked, both, &region, &task, NULL);
  for (int *kind = (int[]){ompt_sync_region_barrier_explicit, 99, 0}; *kind; kind++) {
    CALL(sync_region, *kind, ompt_scope_begin, &region, &task, NULL);
    CALL_AS(sync_region, sync_region_wait, *kind, both, &region, &task, NULL);
    CALL(sync_region, *kind, ompt_scope_end, &region, &task, NULL);
  }

  ompt_data_t child = ompt_data_none;
  ompt_dependence_t items[] = {{{0}, 34}, {{0}, 35}, {{0x10}, 99}};
  CALL(task_create, &task, NULL, &child, ompt_task_target, 1, NULL);
  CALL(dependences, &child, items, 3);
  CALL(task_schedule, &task, 99, &child);
  CALL(task_schedule, &child, ompt_task_complete, &task);

  CALL(mutex_acquire, 99, 0, 0, 0x20, NULL);
  CALL_AS(mutex, mutex_acquired, 99, 0x20, NULL);
  CALL_AS(mutex, mutex_released, 99, 0x20, NULL);
  CALL(dispatch, &region, &task, ompt_dispatch_iteration, (ompt_data_t){.value = 41});
  CALL(error, ompt_fatal, "no end in sight", 6, NULL);
  CALL(implicit_task, ompt_scope_end, NULL, &task, 0, 0, ompt_task_implicit);
  CALL(parallel_end, &region, &task, ompt_parallel_team, NULL);
}

static void data_op(int op, size_t src, int from, size_t dest, int to, size_t bytes) {
  ompt_id_t id = 0;
  CALL(target_data_op, 1, 1, op, AT(src), from, AT(dest), to, bytes, NULL);
  CALL(target_data_op_emi, ompt_scope_beginend, NULL, &target, &id, op, AT(src), from, AT(dest), to,
       bytes, NULL);
}

static void construct(int kind, ompt_scope_endpoint_t endpoint) {
  CALL(target, kind, endpoint, 3, &task, 1, NULL);
  CALL(target_emi, kind, endpoint, 3, &task, NULL, &target, NULL);
}

static void device(void) {
  CALL(device_initialize, 3, "Abacus", NULL, NULL, NULL);
  CALL(device_load, 3, "kernels.o", 0, NULL, 4096, NULL, NULL, 1);
  construct(ompt_target_nowait, ompt_scope_begin);
  void *hosts[] = {AT(0x100)}, *devices[] = {AT(0x900)};
  size_t bytes[] = {80};
  unsigned flags[] = {ompt_target_map_flag_to | ompt_target_map_flag_implicit | 1 << 20};
  CALL(target_map, 1, 1, hosts, devices, bytes, flags, NULL);
  CALL(target_map_emi, &target, 1, hosts, devices, bytes, flags, NULL);
  data_op(ompt_target_data_alloc, 0x100, 4, 0x900, 3, 80);
  data_op(ompt_target_data_transfer_to_device_async, 0x100, 4, 0x900, 3, 80);
  ompt_id_t id = 0;
  CALL(target_submit, 1, 2, 12);
  CALL(target_submit_emi, ompt_scope_beginend, &target, &id, 12);
  // OpenMP 6.0 has 7 to 9, and 23 to 25 for the same done asynchronously.
  for (int *op = (int[]){ompt_target_data_associate, 7, 24, 9, 99, 0}; *op; op++)
    data_op(*op, 0x100, 4, 0x900, 3, 8);
  data_op(ompt_target_data_delete_async, 0x900, 3, 0, -1, 0);
  construct(ompt_target_nowait, ompt_scope_end);
  construct(99, ompt_scope_beginend);
  CALL(device_unload, 3, 1);
  CALL(device_finalize, 3);
}

static ompt_start_tool_result_t *tool;

static void shut_down(void) { tool->finalize(&tool->tool_data); }

int main(int argc, char **argv) {
  is_old = argc > 1;
  void *library = dlopen(getenv("OMP_TOOL_LIBRARIES"), RTLD_LAZY);
  ompt_start_tool_result_t *(*start)(unsigned, const char *) = dlsym(library, "ompt_start_tool");
  tool = start(202411, "Stand-in 1.0");
  atexit(shut_down);
  if (!tool->initialize(lookup, 4, &tool->tool_data)) return 1;
  CALL(thread_begin, ompt_thread_initial, &(ompt_data_t){0});
  host();
  device();
  CALL(thread_end, &(ompt_data_t){0});
}
