// Counts the heap allocations that a thread makes while it records, after its first event.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp.h>
#include <otrace.h>
#include <stdint.h>
#include <stdio.h>

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);

static __thread long allocations;
static Dl_info runtime;

// The OpenMP runtime's own allocations are no concern of the recorder's.
static void tally(void *caller) {
  Dl_info module;
  if (runtime.dli_fbase && dladdr(caller, &module)) allocations += module.dli_fbase != runtime.dli_fbase;
}
#define TALLIED(call) (tally(__builtin_return_address(0)), call)

void *malloc(size_t size) { return TALLIED(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return TALLIED(__libc_calloc(count, size)); }
void *realloc(void *old, size_t size) { return TALLIED(__libc_realloc(old, size)); }
int posix_memalign(void **place, size_t alignment, size_t size) {
  return !(*place = TALLIED(__libc_memalign(alignment, size)));
}

static void (*begin_kernel)(const char *, uint32_t, uint64_t *), (*end_kernel)(uint64_t);

// Each expansion has sites of its own.
#define CONSTRUCTS                                \
  _Pragma("omp for") for (int i = 0; i < 2; i++); \
  _Pragma("omp critical"){}                       \
  _Pragma("omp masked"){}                         \
  _Pragma("omp task if(0)"){}
#define TEN(code) code code code code code code code code code code

static void labels(int round) {
  char label[32];
  uint64_t id;
  snprintf(label, sizeof label, "%d on thread %d", round, omp_get_thread_num());
  otrace_range_begin(label);
  label[0] = 'k';
  begin_kernel(label, 0, &id);
  end_kernel(id);
  otrace_counter("round", round);
  otrace_range_end();
}

int main(void) {
  void *recorder = dlopen(getenv("OTRACE_LIBRARY"), RTLD_NOW);
  ((void (*)(int, uint64_t, uint32_t, void *))dlsym(recorder, "kokkosp_init_library"))(0, 0, 0, 0);
  begin_kernel = dlsym(recorder, "kokkosp_begin_parallel_for");
  end_kernel = dlsym(recorder, "kokkosp_end_parallel_for");
  dladdr(dlsym(RTLD_DEFAULT, "__kmpc_fork_call"), &runtime);
  long starting = 0, recording = 0;
#pragma omp parallel num_threads(2) reduction(+ : starting, recording)
  {
    otrace_mark("first");
    starting = allocations;
    TEN(TEN(CONSTRUCTS))
    for (int round = 0; round < 20000; round++) labels(round % 5000);
    recording = allocations - starting;
  }
  printf("starting=%ld\nrecording=%ld\n", starting, recording);
}
