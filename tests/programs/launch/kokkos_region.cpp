// One Kokkos region. With an argument, it then runs `region` from that library.
#include <Kokkos_Core.hpp>
#include <dlfcn.h>

int main(int argc, char **argv) {
  Kokkos::ScopeGuard kokkos;
  Kokkos::Profiling::pushRegion("solve");
  Kokkos::Profiling::popRegion();
  if (argc > 1) return reinterpret_cast<int (*)(int, char **)>(dlsym(dlopen(argv[1], RTLD_NOW), "region"))(0, nullptr);
}
