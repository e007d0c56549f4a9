// A Kokkos tool of the user's, which tells of each call on stderr.
// With NO_FENCES it asks for none; otherwise it has no say, and Kokkos fences for it.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define TELL(...) fprintf(stderr, "tool: " __VA_ARGS__)

typedef struct { char name[64]; } Space;
typedef struct { void (*fence)(uint32_t); void *padding[31]; } Interface;

static uint64_t kernels = 100;
static uint32_t sections = 7;

void kokkosp_init_library(int position, uint64_t version, uint32_t devices, void *info) {
  TELL("init %lu\n", version);
}
void kokkosp_finalize_library(void) { TELL("finalize\n"); }
void kokkosp_print_help(char *program) { TELL("help\n"); }
void kokkosp_parse_args(int count, char **words) {
  for (int i = 1; i < count; i++) TELL("argument %s\n", words[i]);
}
#ifdef NO_FENCES
void kokkosp_request_tool_settings(uint32_t count, bool *fences) { *fences = false; }
#endif
void kokkosp_provide_tool_programming_interface(uint32_t count, Interface interface) {
  interface.fence(0);
  TELL("fenced by hand\n");
}
void kokkosp_declare_metadata(const char *key, const char *value) { TELL("%s=%s\n", key, value); }

void kokkosp_begin_parallel_for(const char *name, uint32_t device, uint64_t *id) {
  TELL("begin %s as %lu\n", name, *id = kernels++);
}
void kokkosp_end_parallel_for(uint64_t id) { TELL("end %lu\n", id); }
// These calls reach whichever tool was loaded first.
void kokkosp_begin_parallel_reduce(const char *name, uint32_t device, uint64_t *id) {
  kokkosp_begin_parallel_for(name, device, id);
}
void kokkosp_end_parallel_reduce(uint64_t id) { kokkosp_end_parallel_for(id); }

void kokkosp_allocate_data(Space space, const char *name, void *address, uint64_t bytes) {
  TELL("allocate %s in %s, %lu bytes\n", name, space.name, bytes);
}
void kokkosp_begin_deep_copy(Space to, const char *to_name, void *dest, Space from,
                             const char *from_name, void *src, uint64_t bytes) {
  TELL("copy %s in %s to %s in %s, %lu bytes\n", from_name, from.name, to_name, to.name, bytes);
}

void kokkosp_create_profile_section(const char *name, uint32_t *id) {
  TELL("section %s as %u\n", name, *id = sections++);
}
void kokkosp_start_profile_section(uint32_t id) { TELL("start %u\n", id); }
void kokkosp_stop_profile_section(uint32_t id) { TELL("stop %u\n", id); }
void kokkosp_destroy_profile_section(uint32_t id) { TELL("destroy %u\n", id); }
