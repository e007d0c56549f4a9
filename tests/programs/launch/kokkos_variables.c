// Looks like a program with a Kokkos inside it, and prints the variables that it would read: both
// of them as from 3.7, or with -DOLD only the first.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void show(const char *name) { printf("%s\n", getenv(name) ? getenv(name) : "unset"); }

int main(void) {
  show("KOKKOS_PROFILE_LIBRARY");
#ifndef OLD
  show("KOKKOS_TOOLS_LIBS");
#endif
  return !dlopen(0, RTLD_NOW);
}
