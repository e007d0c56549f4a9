// Stands in for a Kokkos from 3.6 on, with a GPU and tuning: it makes the calls that Debian's cannot.
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { char name[64]; } Space;
typedef struct { uint64_t words[10]; } Value;
typedef struct { size_t variable; int direction; } Goal;

#define CALL(name, types, ...) ((void(*) types)dlsym(tool, "kokkosp_" #name))(__VA_ARGS__)

static void *tool;

static void fence(const char *name, uint32_t device) {
  uint64_t id = 0;
  CALL(begin_fence, (const char *, uint32_t, uint64_t *), name, device, &id);
  CALL(end_fence, (uint64_t), id);
}

int main(void) {
  tool = dlopen(getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW | RTLD_GLOBAL);
  bool settings[256] = {true};
  CALL(init_library, (int, uint64_t, uint32_t, void *), 0, 20240906, 0, NULL);
  CALL(request_tool_settings, (uint32_t, bool *), 1, settings);
  printf("fences=%d\ntunes=%d\n", settings[0], !!dlsym(tool, "kokkosp_request_values"));

  const uint32_t cuda = 2 << 24, stream = cuda | 3 << 17 | 5;
  uint64_t id = 0;
  CALL(begin_parallel_for, (const char *, uint32_t, uint64_t *), "axpy", stream, &id);
  CALL(end_parallel_for, (uint64_t), id);
  fence("one stream", stream);
  fence("everything", cuda);
  fence("for a copy", cuda | 0xffffff);

  Space gpu = {"Cuda"}, host = {"Host"};
  gpu.name[63] = 'x';
  CALL(allocate_data, (Space, const char *, size_t, uint64_t), gpu, "x", 0x1000, 5LL << 30);
  CALL(allocate_data, (Space, const char *, size_t, uint64_t), host, "x_mirror", 0x1000, 64);
  CALL(begin_deep_copy, (Space, const char *, size_t, Space, const char *, size_t, uint64_t), gpu,
       "x", 0x1000, host, "x_mirror", 0x2000, 64);
  CALL(end_deep_copy, (void));
  CALL(deallocate_data, (Space, const char *, size_t, uint64_t), gpu, "x", 0x1000, 5LL << 30);

  CALL(declare_input_type, (const char *, size_t, void *), "size", 1, NULL);
  CALL(declare_output_type, (const char *, size_t, void *), "team", 2, NULL);
  CALL(begin_context, (size_t), 9);
  CALL(declare_optimization_goal, (size_t, Goal), 9, (Goal){2, 0});
  CALL(end_context, (size_t, Value), 9, (Value){{1}});
  CALL(finalize_library, (void));
}
