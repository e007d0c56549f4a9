// A view is never freed, and is live beside a larger one for a while.
#include <Kokkos_Core.hpp>
#include <string>

int main(int argc, char **argv) {
  bool repaired = argc > 1 && std::string(argv[1]) == "repaired";
  Kokkos::initialize();
  {
    auto *leaked = new Kokkos::View<char *>("leaked", 1 << 20);
    { Kokkos::View<char *> scratch("scratch", 8 << 20); }
    Kokkos::View<char *> later("later", 2 << 20);
    if (repaired) delete leaked;
  }
  Kokkos::finalize();
}
