// Somebody else's tool, for OpenMP and for Kokkos. With -DTUNER it is a Kokkos tuner.
#include <stdio.h>

static int initialize(void *lookup, int device, void *data) { return puts("other OpenMP tool") >= 0; }
static void finalize(void *data) {}

void *ompt_start_tool(unsigned version, const char *runtime) {
  static void *result[3] = {initialize, finalize};
  return result;
}

void kokkosp_push_profile_region(const char *name) { printf("other Kokkos tool: %s\n", name); }

#ifdef TUNER
void kokkosp_request_values(void) {}
#endif
